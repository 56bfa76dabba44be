package streams

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	clusterReplicas = 3
	// leaderTimeout bounds one exchange with a cluster, where a request to a leader that has died is never answered.
	leaderTimeout   = 5 * time.Second
	persistInterval = 250 * time.Millisecond
)

// clusterClient is a JetStream client whose streams have replicas.
type clusterClient struct{ jetstream.JetStream }

// OpenCluster is Open for a connection to a cluster.
func OpenCluster(conn *nats.Conn) (jetstream.JetStream, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(leaderTimeout))
	return clusterClient{js}, err
}

// Clustered reports whether a client came from OpenCluster.
func Clustered(js jetstream.JetStream) bool {
	_, clustered := js.(clusterClient)
	return clustered
}

// Stream returns a handle whose single reads go to the stream's leader. Otherwise any replica would
// answer them, and might not yet have what another master has written.
func (c clusterClient) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	ctx, cancel := bounded(ctx, c)
	defer cancel()
	stream, err := c.JetStream.Stream(ctx, name)
	if err != nil {
		return nil, passing(err)
	}
	stream.CachedInfo().Config.AllowDirect = false
	return stream, nil
}

// extent returns where a stream begins and ends. During an election a replica would answer, and might be behind.
func extent(ctx context.Context, js jetstream.JetStream, name string) (*jetstream.StreamInfo, error) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if Clustered(js) && (info.Cluster == nil || info.Cluster.Leader == "") {
		return nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "the bus's store has no leader")
	}
	return info, nil
}

func replicas(js jetstream.JetStream) int {
	if Clustered(js) {
		return clusterReplicas
	}
	return 1
}

// bounded limits one exchange. The library does so only for a context that has no deadline at all.
func bounded(ctx context.Context, js jetstream.JetStream) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, js.Options().DefaultTimeout)
}

// passing gives the code BUSY to a failure that comes from an election or a broken connection. A write
// that fails so may still have been stored.
func passing(err error) error {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	away := refused && (refusal.ErrorCode == jsClusterNotAvailable || refusal.ErrorCode == jsBatchIncomplete || refusal.Code == http.StatusTooManyRequests)
	for _, cause := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, nats.ErrDisconnected, jetstream.ErrNoStreamResponse,
	} {
		away = away || errors.Is(err, cause)
	}
	if !away || IsPassing(err) {
		return err
	}
	return fmt.Errorf("%w: %w", rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "the bus's store does not answer"), err)
}

const (
	// jsClusterNotAvailable is the server's "JetStream system temporarily unavailable".
	jsClusterNotAvailable jetstream.ErrorCode = 10008
	// jsBatchIncomplete is what a new leader says to the end of a batch that began at the old one.
	jsBatchIncomplete jetstream.ErrorCode = 10176
)

// Persist repeats an exchange with the store for as long as its failure may pass, and ctx lasts.
func Persist(ctx context.Context, exchange func() error) error {
	for {
		err := passing(exchange())
		if !IsPassing(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(persistInterval):
		}
	}
}

// PullOptions has a consumer's reader on a cluster soon notice that its request has died with a leader.
// The library would wait half a minute.
func PullOptions(js jetstream.JetStream, more ...jetstream.PullConsumeOpt) []jetstream.PullConsumeOpt {
	if !Clustered(js) {
		return more
	}
	return append(more, jetstream.PullExpiry(3*time.Second), jetstream.PullHeartbeat(time.Second))
}

// IsPassing reports whether the same exchange with the store may work shortly.
func IsPassing(err error) bool {
	refusal, refused := errors.AsType[*rpc.Error](err)
	return refused && refusal.Code == pb.ErrorCode_ERROR_CODE_BUSY
}

// Last returns the last message under a subject, or ErrNotStored.
func Last(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := bounded(ctx, js)
	defer cancel()
	message, err := stream.GetLastMsgForSubject(ctx, subject)
	return message, passing(err)
}

// next returns the first message under a subject from a sequence on, or nil.
func next(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, subject string, from uint64) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := bounded(ctx, js)
	defer cancel()
	message, err := stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, ErrNotStored) {
		return nil, nil
	}
	return message, passing(err)
}
