package fleet

import (
	"sync"
	"time"
)

const (
	// lull is the pause in a job's returns after which those that are stored are confirmed.
	lull = 20 * time.Millisecond
	// longestHold is well under the five seconds after which a minion keeps its result on disk.
	longestHold = time.Second
)

// confirmations holds back the word that a job's returns are stored while more of them stream in. Each costs
// the bus as much as sending the job did, and somebody waits for the returns but not for these.
type confirmations struct {
	mu   sync.Mutex
	held []func()
	// since is when the first was held, and arrived when the job's last return came.
	since, arrived time.Time
}

func (c *confirmations) noteReturn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arrived = time.Now()
}

// add calls confirm soon, and at once if the job awaits nothing more.
func (c *confirmations) add(confirm func(), complete bool) {
	c.mu.Lock()
	first := len(c.held) == 0
	if c.held = append(c.held, confirm); first {
		c.since = time.Now()
	}
	c.mu.Unlock()
	if complete || first {
		c.release(complete)
	}
}

// release sends what is held if its time has come, and otherwise looks again later.
func (c *confirmations) release(now bool) {
	c.mu.Lock()
	due := c.held
	if wait := min(lull-time.Since(c.arrived), longestHold-time.Since(c.since)); wait > 0 && !now && len(due) > 0 {
		due = nil
		time.AfterFunc(wait, func() { c.release(false) })
	} else {
		c.held = nil
	}
	c.mu.Unlock()
	for _, confirm := range due {
		confirm()
	}
}
