package chaos

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// network hands out the addresses at the top of the test hosts' range, which those number from the bottom.
type network struct{ taken atomic.Int32 }

// site is a network namespace with an address on the test hosts' bridge.
type site struct {
	ip        net.IP
	namespace netns.NsHandle
	inside    *netlink.Handle
	link      netlink.Link
}

func (n *network) newSite(tb testing.TB) *site {
	number := int(n.taken.Add(1))
	s := &site{ip: net.ParseIP(testhost.Gateway).To4()}
	s.ip[2], s.ip[3] = byte(254-number/250), byte(1+number%250)
	testenv.Must(0, onOwnThread(func() (err error) {
		s.namespace, err = netns.New()
		return err
	}))
	cable := netlink.NewVeth(netlink.NewLinkAttrs())
	cable.Name, cable.Flags = fmt.Sprint("site", number), net.FlagUp
	cable.MasterIndex = testenv.Must(netlink.RouteGet(s.ip))[0].LinkIndex
	cable.PeerName, cable.PeerHardwareAddr, cable.PeerNamespace = "eth0", hardwareAddress(s.ip), netlink.NsFd(s.namespace)
	testenv.Must(0, netlink.LinkAdd(cable))
	s.inside = testenv.Must(netlink.NewHandleAt(s.namespace, unix.NETLINK_ROUTE))
	s.link = testenv.Must(s.inside.LinkByName("eth0"))
	testenv.Must(0, errors.Join(
		s.inside.LinkSetUp(testenv.Must(s.inside.LinkByName("lo"))),
		s.inside.AddrAdd(s.link, &netlink.Addr{IPNet: &net.IPNet{IP: s.ip, Mask: net.CIDRMask(16, 32)}}),
		s.inside.LinkSetUp(s.link),
	))
	tb.Cleanup(func() {
		s.inside.Close()
		if err := errors.Join(netlink.LinkDel(cable), s.namespace.Close()); err != nil {
			tb.Error(err)
		}
	})
	return s
}

// hardwareAddress follows from the IP address, as a test host's does.
func hardwareAddress(ip net.IP) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x00}, ip.To4()...)
}

// onOwnThread lets do change its network namespace, and changes it back.
func onOwnThread(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home := testenv.Must(netns.Get())
	defer home.Close()
	defer func() { testenv.Must(0, netns.Set(home)) }()
	return do()
}

// within runs do at the site, where the sockets and the processes that it makes then stay.
func (s *site) within(do func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(s.namespace); err != nil {
			return err
		}
		return do()
	})
}

// reach decides whether the site's packets get to a peer. If not they vanish without a word, since
// they go to the site's own hardware address, and the bridge sends nothing back the way that it came.
func (s *site) reach(peer net.IP, arrive bool) {
	entry := &netlink.Neigh{LinkIndex: s.link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: peer, HardwareAddr: hardwareAddress(s.ip)}
	if arrive {
		entry.HardwareAddr = hardwareAddress(peer)
	}
	testenv.Must(0, s.inside.NeighSet(entry))
}
