package fakecloud

import (
	"slices"
	"time"
)

// change is something that a provider does by itself, at a step of the clock.
type change struct {
	due   int
	apply func()
}

// Now is the time by a fake's clock.
func Now() time.Time { return time.Now().Add(-ClockSkew).UTC() }

// Advance moves the clock on by some steps.
func (c *Cloud) Advance(steps int) {
	c.Locked(func() { c.advanced += steps })
	c.Locked(func() {})
}

// Locked calls f with the fake to itself, after every change that has fallen due. It is for providers.
func (c *Cloud) Locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.advanced
	if !c.options.Manual {
		now += int(time.Since(c.started) / c.options.Step)
	}
	for len(c.pending) > 0 && c.pending[0].due <= now {
		next := c.pending[0]
		c.pending, c.now = c.pending[1:], next.due
		next.apply()
	}
	c.now = now
	f()
}

// Later schedules a change. The Cloud must be locked, as it will be for the change.
func (c *Cloud) Later(steps int, apply func()) {
	due := c.now + steps
	place, _ := slices.BinarySearchFunc(c.pending, due+1, func(other change, after int) int { return other.due - after })
	c.pending = slices.Insert(c.pending, place, change{due, apply})
}
