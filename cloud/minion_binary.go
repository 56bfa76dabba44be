package cloud

import (
	"context"
	"errors"
	"time"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/process"
)

const compilePoll = 200 * time.Millisecond

// minionBinary waits for a minion that is still being compiled, which has a deadline of its own. A plan only says so.
func (c *creation) minionBinary(ctx context.Context, cpu arch.Arch) (arch.Binary, error) {
	binary, err := c.Minion(cpu)
	if !errors.Is(err, arch.ErrCompiling) {
		return binary, err
	}
	if c.dry {
		c.notice(err.Error())
		return binary, nil
	}
	waiting, stop := c.progress(ctx)
	defer stop()
	for ; errors.Is(err, arch.ErrCompiling); binary, err = c.Minion(cpu) {
		waiting(err.Error())
		if err := process.Sleep(ctx, compilePoll); err != nil {
			return binary, err
		}
	}
	return binary, err
}
