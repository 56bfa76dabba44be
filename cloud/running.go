package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
)

// awaitRunning waits until the server runs and has an address to log in at.
func (c *creation) awaitRunning(ctx context.Context) error {
	o := c.provider.options
	server := serverOf(c.record.GetResources())
	if server == nil {
		c.address = cmp.Or(o.Host, c.machine.Name)
		c.record.Instance = &pb.Instance{Name: c.machine.Name, StateText: "running", State: pb.InstanceState_INSTANCE_STATE_RUNNING, PublicIps: []string{c.address}}
		return nil
	}
	_, dials := c.provider.Driver.(Dialer)
	lastGood := time.Now()
	return c.await(ctx, func() error {
		instance, err := c.provider.Inspect(ctx, server)
		// Just after a request, a provider may still report what was true before it.
		settled := time.Since(lastGood) >= o.ListingLag || c.adopting()
		if errors.Is(err, ErrGone) && !settled {
			return notYet("the provider does not show the server yet")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", server.Describe(), err)
		}
		c.observe(instance)
		state := fmt.Sprintf("the provider says that the server is %q", instance.GetStateText())
		switch instance.GetState() {
		case pb.InstanceState_INSTANCE_STATE_RUNNING:
			if c.address = cmp.Or(o.Host, usableAddress(instance, o.Interface)); c.address != "" || dials {
				return nil
			}
			state += ", with no usable address (see ssh_interface)"
		case pb.InstanceState_INSTANCE_STATE_CHANGING:
		default:
			if settled || instance.GetState() != pb.InstanceState_INSTANCE_STATE_STOPPED {
				return codeProvider.Mark(errors.New(state + ", and not running: look at the provider's console"))
			}
			return notYet(state)
		}
		lastGood = time.Now()
		return notYet(state)
	})
}

// observe puts what the provider says of the server on the record.
func (o *operation) observe(instance *pb.Instance) {
	o.track(instance.GetParts()...)
	o.record.Instance = proto.CloneOf(instance)
	o.record.Instance.Details, o.record.Instance.Parts = nil, nil
}

// usableAddress picks the address to log in at: of the configured kind, routable, and IPv4 first.
func usableAddress(instance *pb.Instance, sshInterface string) string {
	candidates := instance.GetPublicIps()
	if strings.HasPrefix(sshInterface, "private") {
		candidates = instance.GetPrivateIps()
	}
	var best netip.Addr
	for _, candidate := range candidates {
		address, err := netip.ParseAddr(candidate)
		if err == nil && (address.IsGlobalUnicast() || address.IsLoopback()) && (!best.IsValid() || address.Is4() && !best.Is4()) {
			best = address
		}
	}
	if !best.IsValid() {
		return ""
	}
	return best.String()
}
