package fakecloud

import "math/rand/v2"

// Fault is what goes wrong with one request.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	// Throttled answers 429, and ServerError 503. Neither applies the request.
	Throttled
	ServerError
	// LateError applies the request and answers 500.
	LateError
	// LostReply applies the request and drops the connection.
	LostReply
)

// Faults gives the share of requests, from 0 to 1, that meet each fault. One seed gives one sequence.
type Faults struct {
	Seed                                         uint64
	Throttled, ServerError, LateError, LostReply float64
}

// SetFaults applies to the requests that follow.
func (c *Cloud) SetFaults(faults Faults) {
	c.Locked(func() { c.faults, c.dice = faults, rand.New(rand.NewPCG(faults.Seed, 0)) })
}

func (c *Cloud) rollFault() Fault {
	if c.dice == nil {
		return NoFault
	}
	roll := c.dice.Float64()
	for i, share := range []float64{c.faults.Throttled, c.faults.ServerError, c.faults.LateError, c.faults.LostReply} {
		if roll -= share; roll < 0 {
			return Throttled + Fault(i)
		}
	}
	return NoFault
}

// Hooks are called for each request, on its goroutine, with the fake unlocked. They may block.
type Hooks struct {
	// Before may choose a fault for the request.
	Before func(Request) Fault
	// After is called once the request has been applied, before the answer leaves.
	After func(Request)
}

// SetHooks applies to the requests that follow.
func (c *Cloud) SetHooks(hooks Hooks) { c.Locked(func() { c.hooks = hooks }) }

// Fate is what becomes of the servers of one name.
type Fate int

// The fates.
const (
	Healthy Fate = iota
	// OverQuota refuses the create.
	OverQuota
	// StaysStarting never gets to running, but can be deleted.
	StaysStarting
	// FallsBack starts and then is stopped again. At DigitalOcean, its create action fails.
	FallsBack
	// NeverAnswers runs, with an address at which nothing listens.
	NeverAnswers
)

// SetFate applies to the creates and starts that follow.
func (c *Cloud) SetFate(name string, fate Fate) { c.Locked(func() { c.fates[name] = fate }) }

// FateOf is for providers. The Cloud must be locked.
func (c *Cloud) FateOf(name string) Fate { return c.fates[name] }
