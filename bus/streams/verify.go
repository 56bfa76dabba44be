package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	stampSubject = "installation"
	// ownPrefix begins the entries among the keys that describe the stores. An escaped id has no dot.
	ownPrefix  = "installation."
	stampKey   = ownPrefix + "stamp"
	keysStream = "KV_" + KeysBucket
)

// ErrLost means that stored messages are missing or unreadable.
var ErrLost = errors.New("messages are lost")

// ErrForeign means that the stores belong to another installation.
var ErrForeign = errors.New("it was written with other secrets than those in the folder")

// stampSubjects has, for each store that must never be lost, the subject of its first message.
func stampSubjects() map[string]string {
	return map[string]string{Lifecycle: stampSubject, keysStream: "$KV." + KeysBucket + "." + stampKey}
}

// Mark writes an installation's stamp into the stores that must never be lost, unless they have one.
func Mark(ctx context.Context, js jetstream.JetStream, stamp []byte) error {
	for _, subject := range stampSubjects() {
		if _, err := Write(ctx, js, []*nats.Msg{{Subject: subject, Header: Expecting(0), Data: stamp}}); err != nil && !IsConflict(err) {
			return err
		}
	}
	return nil
}

// Marked reports whether those stores all have the stamp. If one has another, the error is ErrForeign.
func Marked(ctx context.Context, js jetstream.JetStream, stamp []byte) (bool, error) {
	for name, subject := range stampSubjects() {
		stream, err := js.Stream(ctx, name)
		var found *jetstream.RawStreamMsg
		if err == nil {
			found, err = Last(ctx, js, stream, subject)
		}
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, ErrNotStored):
			return false, nil
		case err != nil:
			return false, err
		case !bytes.Equal(found.Data, stamp):
			return false, ErrForeign
		}
	}
	return true, nil
}

// Verify fails if a store is missing, has lost messages, or belongs to other secrets. The server
// itself only logs such things, and carries on with what is left.
func Verify(ctx context.Context, js jetstream.JetStream, stamp []byte) error {
	if _, err := js.Stream(ctx, Activity); err != nil {
		return fmt.Errorf("stream %s: %w", Activity, err)
	}
	for name, vital := range map[string]string{Lifecycle: RecordPrefix + "*", keysStream: "$KV." + KeysBucket + ".>"} {
		if err := verifyStream(ctx, js, name, vital, stamp); err != nil {
			return fmt.Errorf("stream %s: %w", name, err)
		}
	}
	return nil
}

// verifyStream reads the vital messages, since the server checks a message only when it is read.
func verifyStream(ctx context.Context, js jetstream.JetStream, name, vital string, stamp []byte) error {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return err
	}
	first, err := stream.GetMsg(ctx, 1)
	if err != nil {
		return fmt.Errorf("its first message: %w", err)
	}
	if !bytes.Equal(first.Data, stamp) {
		return ErrForeign
	}
	listed, err := stream.Info(ctx, jetstream.WithSubjectFilter(vital))
	if err != nil {
		return err
	}
	// When a file has been cut short, the server keeps its count and forgets the messages.
	if _, err := stream.GetMsg(ctx, listed.State.LastSeq); err != nil && (name != Lifecycle || time.Since(listed.State.LastTime) < LifecycleRetention-time.Hour) {
		return fmt.Errorf("its last %w: %w", ErrLost, err)
	}
	unread := listed.State.Subjects
	if err := Each(ctx, js, name, vital, func(message *jetstream.RawStreamMsg) error {
		delete(unread, message.Subject)
		return nil
	}); err != nil {
		return err
	}
	// The client library leaves this part of a stream's state out.
	answer, err := js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.INFO."+name, nil)
	if err != nil {
		return err
	}
	var info struct {
		State struct {
			Lost struct{ Msgs []uint64 }
		}
	}
	if err := json.Unmarshal(answer.Data, &info); err != nil {
		return err
	}
	if lost := max(len(info.State.Lost.Msgs), len(unread)); lost > 0 {
		return fmt.Errorf("%d %w", lost, ErrLost)
	}
	return nil
}
