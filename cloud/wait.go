package cloud

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/process"
)

// errTimeUp is wrapped by the error of a wait that reached its limit.
var errTimeUp = errors.New("gave up")

// notYet is what a poll returns to be called again. It says what is being waited for.
type notYet string

func (n notYet) Error() string { return string(n) }

// Progress is an ErrBusy for long work that tells how far it has come. The limit of a wait starts
// afresh each time Percent rises, so that only work which stalls runs out of time.
type Progress struct {
	What    string
	Percent int
}

func (p Progress) Error() string { return fmt.Sprintf("%s (%d%%)", p.What, p.Percent) }
func (p Progress) Unwrap() error { return ErrBusy }

// poll calls check until it returns none of notYet, ErrBusy and errOutage, quickly at first and then
// at the configured interval. The limit runs on this host's monotonic clock.
func (p provider) poll(ctx context.Context, limit time.Duration, waiting func(string), check func() error) error {
	delays := &backoff.ExponentialBackOff{
		InitialInterval: 25 * time.Millisecond, RandomizationFactor: 0.25, Multiplier: 2,
		MaxInterval: max(p.options.PollInterval, 25*time.Millisecond),
	}
	for deadline, percent := time.Now().Add(limit), 0; ; {
		err := check()
		if progress, ok := errors.AsType[Progress](err); ok && progress.Percent > percent {
			deadline, percent = time.Now().Add(limit), progress.Percent
		}
		_, pending := errors.AsType[notYet](err)
		pending = pending || errors.Is(err, ErrBusy)
		late := !time.Now().Before(deadline)
		if !pending && (late || !errors.Is(err, errOutage)) {
			return err
		}
		if late {
			return fmt.Errorf("%w after %v: %s", errTimeUp, limit, err.Error())
		}
		waiting(err.Error())
		if err := process.Sleep(ctx, min(delays.NextBackOff(), time.Until(deadline))); err != nil {
			return err
		}
	}
}

// await polls the provider for up to wait_for_ip_timeout, and shows progress meanwhile.
func (o *operation) await(ctx context.Context, check func() error) error {
	err := o.awaitFor(ctx, o.provider.options.ProviderTimeout, check)
	if errors.Is(err, errTimeUp) {
		return fmt.Errorf("%w; look at the provider's console, or raise wait_for_ip_timeout", err)
	}
	return err
}

func (o *operation) awaitFor(ctx context.Context, limit time.Duration, check func() error) error {
	waiting, stop := o.progress(ctx)
	defer stop()
	return o.provider.poll(ctx, limit, waiting, check)
}

// progressDelay keeps short waits out of the events.
const progressDelay = 2 * time.Second

// progress returns a function that takes the latest reason for waiting. A reason is announced once,
// when it has been waited on for a while, and never after stop has returned.
func (o *operation) progress(ctx context.Context) (waiting func(reason string), stop func()) {
	var (
		mu           sync.Mutex
		latest, told string
		timer        *time.Timer
	)
	event := announce(o.record.Machine)
	event.topic = bus.WaitingTopic(event.GetName())
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(progressDelay, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		if latest != told {
			event.Event, told = wireText(latest), latest
			if err := o.Records.tell(ctx, event); err != nil {
				o.log.Debug("progress was not stored", zap.Error(err))
			}
		}
		timer.Reset(progressDelay)
	})
	return func(reason string) {
			mu.Lock()
			defer mu.Unlock()
			latest = reason
		}, func() {
			mu.Lock()
			defer mu.Unlock()
			timer.Stop()
			timer = nil
		}
}
