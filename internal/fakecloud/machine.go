package fakecloud

import (
	"cmp"
	"strconv"
	"sync"
)

// Spec is what a server is given at its first start.
type Spec struct {
	Name string
	// Arch is amd64 or arm64.
	Arch string
	// Keys are the SSH keys that came through the API, as lines of authorized_keys.
	Keys     []string
	UserData []byte
	// Dead means that the server runs, but its system never boots.
	Dead bool
}

// Guest is the real machine behind a server.
type Guest interface {
	// Boot starts it again after Stop, with the same disk and address.
	Boot() error
	Stop()
	Close()
}

// BootFunc starts a machine, and returns when it answers at an IPv4 address.
type BootFunc func(Spec) (guest Guest, address string, err error)

// Machine is the inside of a server.
type Machine struct {
	cloud *Cloud
	// turn is closed when the guest has done all that it has been asked. Cloud.mu guards it.
	turn chan struct{}

	mu      sync.Mutex
	spec    *Spec
	guest   Guest
	address string
}

// Spec returns what the server was given at its first start, and false before that.
func (m *Machine) Spec() (Spec, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return *cmp.Or(m.spec, new(Spec)), m.spec != nil
}

// Guest returns what Options.Boot made, or nil. With Hosts it is a *testhost.Host.
func (m *Machine) Guest() Guest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.guest
}

// The rest of this file is for providers, and needs the Cloud locked.

// NewMachine returns a machine that has never run.
func (c *Cloud) NewMachine() *Machine {
	m := &Machine{cloud: c, turn: make(chan struct{})}
	close(m.turn)
	c.machines = append(c.machines, m)
	return m
}

// Start powers on. Some steps after the machine is up, running is called, locked, with the guest's
// address. That is empty without Options.Boot. Only the first spec counts, as with cloud-init.
func (m *Machine) Start(spec Spec, steps int, running func(address string)) {
	c := m.cloud
	m.mu.Lock()
	m.spec = cmp.Or(m.spec, &spec)
	m.mu.Unlock()
	if c.options.Boot == nil {
		c.Later(steps, func() { running("") })
		return
	}
	m.enqueue(func() {
		address, err := m.boot()
		if err != nil {
			c.tb.Errorf("booting the fake server %s: %v", spec.Name, err)
			return
		}
		c.Locked(func() { c.Later(steps, func() { running(address) }) })
	})
}

func (m *Machine) boot() (string, error) {
	spec, _ := m.Spec()
	if guest := m.Guest(); guest != nil && spec.Dead {
		return m.address, nil
	} else if guest != nil {
		return m.address, guest.Boot()
	}
	guest, address, err := m.cloud.options.Boot(spec)
	if err == nil {
		m.mu.Lock()
		m.guest, m.address = guest, address
		m.mu.Unlock()
	}
	return address, err
}

// Stop cuts the power.
func (m *Machine) Stop() { m.tell(Guest.Stop) }

// Close ends the machine for good.
func (m *Machine) Close() { m.tell(Guest.Close) }

func (m *Machine) tell(do func(Guest)) {
	m.enqueue(func() {
		if guest := m.Guest(); guest != nil {
			do(guest)
		}
	})
}

// enqueue runs slow work in order, and without holding up the API.
func (m *Machine) enqueue(work func()) {
	previous, done := m.turn, make(chan struct{})
	m.turn = done
	m.cloud.booting.Go(func() {
		defer close(done)
		<-previous
		work()
	})
}

func (c *Cloud) closeMachines() {
	c.Locked(func() {
		c.pending = nil
		for _, m := range c.machines {
			m.Close()
		}
	})
	c.booting.Wait()
}

// The documentation ranges from which addresses are leased.
const (
	PublicRange  = "203.0.113."
	PrivateRange = "198.51.100."
)

// Lease returns the lowest free address of a range, so that a deleted server's passes to the next one.
// Once all are taken, the last is given out again.
func (c *Cloud) Lease(prefix string) (address string) {
	for host := 10; host < 255; host++ {
		if address = prefix + strconv.Itoa(host); !c.leased[address] {
			break
		}
	}
	c.leased[address] = true
	return address
}

// Release frees an address.
func (c *Cloud) Release(address string) { delete(c.leased, address) }
