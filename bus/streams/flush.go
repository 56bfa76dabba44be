package streams

import "context"

// Flush returns once all that was queued before has been stored, or has failed.
func (j *Journal) Flush(ctx context.Context) error {
	return await(ctx, func(stored func(error)) { j.enqueue(entry{stored: stored}) })
}
