package testhost

import (
	"bytes"
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/testenv"
)

const (
	// largestFrame has room for TCP's 64 KiB before they are cut into segments, with all headers.
	largestFrame = 1 << 17
	// framesUnderWay is more than TCP's windows allow, so the link loses nothing.
	framesUnderWay = 1 << 14
)

// Delay adds to the round trip between the host and everything else, half in each direction, until
// its next boot. Call it once. It holds back packets, so TCP's handshake, slow start and windows
// cost what they would over such a distance. Bandwidth stays unlimited.
//
// Not every kernel has netem, so the host's cable is moved to a bridge of its own, and this process
// carries the frames between a tap there and one on the common bridge.
func (h *Host) Delay(tb testing.TB, roundTrip time.Duration) {
	tb.Helper()
	name := cableName(h.number)
	remote := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	remote.Name, remote.Flags = name+"far", net.FlagUp
	if err := netlink.LinkAdd(remote); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = netlink.LinkDel(remote) })
	near, far := openTap(tb, name+"a", testenv.Must(netlink.LinkByName(bridgeName))), openTap(tb, name+"b", remote)
	go carry(near, far, roundTrip/2)
	go carry(far, near, roundTrip/2)
	if err := errors.Join(netlink.LinkSetMaster(testenv.Must(netlink.LinkByName(name)), remote), h.awaitSSH()); err != nil {
		tb.Fatal(err)
	}
}

// openTap adds a port to a bridge, until the test ends. It takes TCP's segments in bulk, which
// keeps the cost of carrying them out of the figures.
func openTap(tb testing.TB, name string, bridge netlink.Link) *os.File {
	tb.Helper()
	tap := &netlink.Tuntap{
		LinkAttrs: netlink.NewLinkAttrs(), Mode: netlink.TUNTAP_MODE_TAP, NonPersist: true, Queues: 1,
		Flags: netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
	}
	tap.Name, tap.MasterIndex = name, bridge.Attrs().Index
	if err := netlink.LinkAdd(tap); err != nil {
		testenv.Skip(tb, "needs /dev/net/tun: %v", err)
	}
	frames := tap.Fds[0]
	tb.Cleanup(func() { _ = frames.Close() })
	var offloading error
	err := testenv.Must(frames.SyscallConn()).Control(func(fd uintptr) {
		offloading = unix.IoctlSetInt(int(fd), unix.TUNSETOFFLOAD, unix.TUN_F_CSUM|unix.TUN_F_TSO4)
	})
	if err := errors.Join(err, offloading, netlink.LinkSetUp(tap)); err != nil {
		tb.Fatal(err)
	}
	return frames
}

// carry passes frames on in order, each after the delay, until from is closed.
func carry(from, to *os.File, delay time.Duration) {
	type frame struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan frame, framesUnderWay)
	defer close(underWay)
	go func() {
		for next := range underWay {
			time.Sleep(time.Until(next.due))
			_, _ = to.Write(next.data) // It fails once the test has ended.
		}
	}()
	for buffer := make([]byte, largestFrame); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		underWay <- frame{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}
