package streams

import (
	"context"
	"time"
)

// Budget bounds how much of a stream is read again. Bytes goes by the stream's average message.
type Budget struct{ Messages, Bytes uint64 }

// Recent returns a cursor before the latest messages of each stream. Unlike a time ago, it costs the
// same to read from however busy the fleet has been.
func (f *Feed) Recent(ctx context.Context, lifecycle, activity Budget) (cursor string, err error) {
	at := position{read: time.Now()}
	if at.lifecycle, err = f.back(ctx, Lifecycle, lifecycle); err != nil {
		return "", err
	}
	at.activity, err = f.back(ctx, Activity, activity)
	return at.cursor(f.epoch), err
}

func (f *Feed) back(ctx context.Context, name string, budget Budget) (uint64, error) {
	last, info, err := f.lastBefore(ctx, name, 0)
	if err != nil || info.State.Msgs == 0 {
		return last, err
	}
	average := max(info.State.Bytes/info.State.Msgs, 1)
	return last - min(budget.Messages, budget.Bytes/average, last+1-info.State.FirstSeq), nil
}
