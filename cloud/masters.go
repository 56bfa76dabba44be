package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/natron-fleet/natron/internal/diagnosis"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// masterPatience is short, since an address that cannot be reached from here is no fault and holds up a good create.
	masterPatience = 1500 * time.Millisecond
	// verdictLife lets the machines of one map share a look at their master's address.
	verdictLife = time.Minute
)

// MasterVerdict is what a worker can tell of an address that minions are to dial.
type MasterVerdict struct {
	// Ours means that this master answered, and Foreign that something else did. With neither, the
	// address cannot be reached from here, which says nothing of the minions' way to it.
	Ours, Foreign bool
	// Suspect means that a Salt master answers on that host, and a firewall hides whether this one does too.
	Suspect bool
	// Text says what was found and, unless it is Ours, what to do.
	Text string
}

// CheckMaster finds out who answers at HOST:PORT. It sends no credential.
func (w *Worker) CheckMaster(ctx context.Context, address string) MasterVerdict {
	prober := w.prober(w.Dial, masterPatience)
	finding := prober.Probe(ctx, address)
	verdict := MasterVerdict{Ours: finding.Cause == diagnosis.None, Foreign: finding.Lasting, Text: finding.Text}
	closed := finding.Cause == diagnosis.Port || finding.Cause == diagnosis.Firewall
	switch {
	case closed && !w.isThisHost(ctx, address) && prober.SaltBeside(ctx, address):
		verdict.Foreign, verdict.Suspect = finding.Cause == diagnosis.Port, finding.Cause == diagnosis.Firewall
		verdict.Text = "a Salt master answers on the host of " + address + ", and this Natron master does not; remove the setting, or name this master in it"
	case !verdict.Ours:
		verdict.Text += "; " + finding.Next
	}
	return verdict
}

func (w *Worker) prober(dial diagnosis.Dial, patience time.Duration) diagnosis.Prober {
	return diagnosis.Prober{Dial: dial, CA: w.Master.CA, Patience: patience, Now: time.Now}
}

// isThisHost asks the kernel which way packets to HOST:PORT would go. None is sent.
func (w *Worker) isThisHost(ctx context.Context, address string) bool {
	if settings.IsLoopback(address) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, masterPatience)
	defer cancel()
	conn, err := w.Dial(ctx, "udp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	local, _ := conn.LocalAddr().(*net.UDPAddr)
	remote, _ := conn.RemoteAddr().(*net.UDPAddr)
	return local != nil && remote != nil && (remote.IP.IsLoopback() || remote.IP.Equal(local.IP))
}

// verdicts remembers recent verdicts by address. The zero value is ready to use.
type verdicts struct {
	mu     sync.Mutex
	recent map[string]recentVerdict
}

type recentVerdict struct {
	get   func() MasterVerdict
	asked time.Time
}

// get forgets a verdict that stops a create, so that a rerun sees what the user has mended.
func (v *verdicts) get(address string, check func() MasterVerdict) MasterVerdict {
	v.mu.Lock()
	maps.DeleteFunc(v.recent, func(_ string, r recentVerdict) bool { return time.Since(r.asked) > verdictLife })
	if v.recent == nil {
		v.recent = map[string]recentVerdict{}
	}
	recent, known := v.recent[address]
	if !known {
		recent = recentVerdict{sync.OnceValue(check), time.Now()}
		v.recent[address] = recent
	}
	v.mu.Unlock()
	verdict := recent.get()
	if verdict.Foreign {
		v.mu.Lock()
		delete(v.recent, address)
		v.mu.Unlock()
	}
	return verdict
}

// namedMasters returns the addresses that the configuration gives the minion, and the setting that holds them.
func (c *creation) namedMasters() (masters []string, setting string, err error) {
	masters, err = settings.Masters(c.minion.Config, c.Master.Port)
	switch nodes := c.Master.Nodes; {
	case err != nil || len(masters) > 0 || c.Master.Advertise == "" && len(nodes) == 0:
		return masters, "minion.master", err
	case c.Master.Advertise == "":
		// A minion tries its masters in order, so this spreads the fleet over the nodes.
		first := rand.N(len(nodes))
		return slices.Concat(nodes[first:], nodes[:first]), "bus_urls", nil
	}
	master, err := settings.HostPort(c.Master.Advertise, c.Master.Port)
	return []string{master}, "advertise", err
}

// checkMasters refuses a minion none of whose masters can be this one.
func (c *creation) checkMasters(ctx context.Context, plan *pb.Plan) error {
	if !c.provider.options.Deploy || plan.GetMasterAddress() != "" {
		return nil
	}
	masters, setting, err := c.namedMasters()
	if err != nil {
		return err
	}
	if len(masters) == 0 {
		if c.Master.LoopbackOnly && c.isRemote(ctx, plan) {
			c.notice("the master listens only on loopback, where no other machine can reach it; change interface in its configuration")
		}
		return nil
	}
	if position := c.minion.Config.Pos("master").String(); setting == "minion.master" && position != "" {
		setting = position + ": " + setting
	}
	var faults []string
	for _, master := range masters {
		switch verdict := c.judgeMaster(ctx, plan, master); {
		case verdict.Foreign:
			faults = append(faults, setting+": "+verdict.Text)
		case verdict.Suspect:
			c.notice(setting + ": " + verdict.Text)
		}
	}
	if len(faults) == len(masters) {
		return errors.New(strings.Join(faults, "\n"))
	}
	c.notice(faults...)
	return nil
}

func (c *creation) judgeMaster(ctx context.Context, plan *pb.Plan, master string) MasterVerdict {
	if settings.IsLoopback(master) {
		// It is the proxy's own loopback then.
		if through, _ := settings.MasterProxy(c.minion.Config); through != nil {
			return MasterVerdict{}
		}
		if c.isRemote(ctx, plan) {
			return MasterVerdict{Foreign: true, Text: fmt.Sprintf(
				"%s is loopback, where another machine would find only itself; remove the setting, or give an address of this master that the machine can reach", master)}
		}
	}
	return c.verdicts.get(master, func() MasterVerdict { return c.CheckMaster(context.WithoutCancel(ctx), master) })
}

// isRemote reports whether the machine is another than the worker's own host.
func (c *creation) isRemote(ctx context.Context, plan *pb.Plan) bool {
	o := c.provider.options
	if o.Host == "" && !existingHost(plan) {
		return true
	}
	for _, hop := range []string{o.Gateway, cmp.Or(o.Host, c.machine.Name)} {
		if address, err := settings.HostPort(hop, o.Port); hop != "" && (err != nil || !c.isThisHost(ctx, address)) {
			return true
		}
	}
	return false
}

// masters returns what the minion dials: minion.master, else advertise, else the address that SSH saw.
func (d *deployment) masters() ([]string, error) {
	fixed := d.record.GetPlan().GetMasterAddress()
	if masters, _, err := d.namedMasters(); fixed == "" && (err != nil || len(masters) > 0) {
		return masters, err
	}
	master := cmp.Or(fixed, d.host.ClientAddress)
	if master == "" {
		return nil, errors.New("the host does not say which address the master has: set advertise in the master's configuration")
	}
	master, err := settings.HostPort(master, d.Master.Port)
	return []string{master}, err
}
