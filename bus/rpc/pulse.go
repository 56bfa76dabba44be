package rpc

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// On a cluster, a caller's connection outlives the master that has its request. So the caller asks for
// a pulse while it waits for the first answer, and gives up when that stops.
const (
	pulseHeader   = "Natron-Pulse"
	kindPulse     = "pulse"
	pulseInterval = time.Second
	pulseSilence  = 6 * time.Second
)

// ErrSilent means that whoever had a request has died or been cut off. It may have taken effect.
var ErrSilent = errors.New("the master that had the request has gone silent")

// pulse tells the caller, if it has asked, that its request is being served, until stop is called.
func (c *Call) pulse(request *nats.Msg) (stop func()) {
	if request.Header.Get(pulseHeader) == "" {
		return func() {}
	}
	ticker, done := time.NewTicker(pulseInterval), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				_ = c.conn.PublishMsg(marked(c.reply, kindPulse, nil))
			}
		}
	}()
	return func() { close(done) }
}

// nextPart skips pulses. With watch, it fails when not even those come.
func nextPart(ctx context.Context, from *nats.Subscription, watch bool) (*nats.Msg, error) {
	for {
		waiting, cancel := ctx, context.CancelFunc(func() {})
		if watch {
			waiting, cancel = context.WithTimeout(ctx, pulseSilence)
		}
		part, err := from.NextMsgWithContext(waiting)
		if cancel(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return nil, ErrSilent
		}
		if err != nil || part.Header.Get(kindHeader) != kindPulse {
			return part, err
		}
	}
}

// IsOutage reports whether a request failed for want of a working connection or of someone to serve it.
func IsOutage(err error) bool {
	return errors.Is(err, ErrSilent) || errors.Is(err, ErrDisconnected) || errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrNoResponders)
}
