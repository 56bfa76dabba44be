package reactor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	consumerName = "reactor"
	// maxUnfinished is how many events of a stream may be in hand. The rest wait in the stream.
	maxUnfinished = 16_384
	fetchBytes    = 8 << 20
)

// source is the reactor's consumer on one stream.
type source struct {
	stream, prefix string
	consumer       jetstream.Consumer
	consuming      jetstream.ConsumeContext
	// notBefore holds new events back until those of a master that died have fallen due again.
	notBefore time.Time
	// owed is the first sequence that waited for the reactor at the last look, or zero if none did.
	owed uint64
	// gapTold is when this master last announced a gap.
	gapTold time.Time
}

// open finds the consumer, or makes one for the events from a time on. Nil means from now.
func (s *source) open(ctx context.Context, js jetstream.JetStream, from *time.Time) error {
	consumer, err := js.Consumer(ctx, s.stream, consumerName)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		config := jetstream.ConsumerConfig{
			Durable: consumerName, FilterSubject: s.prefix + ">", DeliverPolicy: jetstream.DeliverNewPolicy,
			AckWait: takeover, MaxAckPending: maxUnfinished,
		}
		if from != nil {
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, from
		}
		consumer, err = js.CreateConsumer(ctx, s.stream, config)
	}
	if err != nil {
		return fmt.Errorf("opening the reactor's consumer of %s: %w", s.stream, err)
	}
	if info := consumer.CachedInfo(); info.NumWaiting == 0 {
		// No master is at work, so the last look is as old as the last delivery.
		if s.owed = info.Delivered.Stream + 1; info.NumAckPending > 0 {
			s.notBefore = time.Now().Add(takeover + takeover/10)
		}
	}
	s.consumer = consumer
	return nil
}

// consume makes sure that events go to take.
func (s *source) consume(ctx context.Context, js jetstream.JetStream, from *time.Time, take jetstream.MessageHandler) (err error) {
	if s.consuming != nil {
		select {
		case <-s.consuming.Closed(): // another master has removed the consumer
			s.consumer, s.consuming = nil, nil
		default:
			return nil
		}
	}
	if s.consumer == nil {
		if err := s.open(ctx, js, from); err != nil {
			return err
		}
	}
	if time.Now().After(s.notBefore) {
		s.consuming, err = s.consumer.Consume(take, streams.PullOptions(js, jetstream.PullMaxBytes(fetchBytes))...)
	}
	return err
}

// stop returns once take is no longer called.
func (s *source) stop() {
	if s.consuming != nil {
		s.consuming.Stop()
		<-s.consuming.Closed()
		s.consuming = nil
	}
}

// remove forgets the consumer's place, so that rules which come later meet no history.
func (s *source) remove(ctx context.Context, js jetstream.JetStream) error {
	s.stop()
	if err := js.DeleteConsumer(ctx, s.stream, consumerName); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("removing the reactor's consumer of %s: %w", s.stream, err)
	}
	s.consumer, s.owed = nil, 0
	return nil
}

func (s *source) addBacklog(ctx context.Context, js jetstream.JetStream, status *pb.ReactorStatus) error {
	consumer, err := js.Consumer(ctx, s.stream, consumerName)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	status.Waiting += consumer.CachedInfo().NumPending
	status.InProgress += uint64(max(consumer.CachedInfo().NumAckPending, 0))
	return nil
}

// tagOf spares decoding an event that no rule is for.
func (s *source) tagOf(subject string) (_ string, err error) {
	topic := bus.Topic(strings.Split(strings.TrimPrefix(subject, s.prefix), "."))
	for i, token := range topic {
		if topic[i], err = bus.Unescape(token); err != nil {
			return "", err
		}
	}
	return topic.Tag(), nil
}
