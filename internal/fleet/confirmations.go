package fleet

import (
	"sync"
	"time"
)

const (
	// lull is the pause in a job's returns after which those that are stored are confirmed.
	lull = 20 * time.Millisecond
	// longestHold is well under the five seconds after which a minion keeps its result on disk.
	longestHold = 2 * time.Second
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

// add calls confirm soon. Even after a job's last return it waits, since the caller has yet to get that.
func (c *confirmations) add(confirm func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held = append(c.held, confirm); len(c.held) == 1 {
		c.since = time.Now()
		time.AfterFunc(lull-time.Since(c.arrived), c.release)
	}
}

// release sends what is held if its time has come, and otherwise looks again later.
func (c *confirmations) release() {
	c.mu.Lock()
	due := c.held
	if wait := min(lull-time.Since(c.arrived), longestHold-time.Since(c.since)); wait > 0 {
		due = nil
		time.AfterFunc(wait, c.release)
	} else {
		c.held = nil
	}
	c.mu.Unlock()
	for _, confirm := range due {
		confirm()
	}
}
