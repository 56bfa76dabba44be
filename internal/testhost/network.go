package testhost

import (
	"errors"
	"net"
	"strconv"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Gateway is the address at which hosts reach the test process.
const Gateway = "10.77.0.1"

const (
	bridgeName   = "testhosts"
	hostsPerByte = 250
	maxHosts     = 255 * hostsPerByte
)

// addressOf numbers hosts from 10.77.1.1 upwards.
func addressOf(number int) net.IP {
	return net.IPv4(10, 77, byte(1+number/hostsPerByte), byte(1+number%hostsPerByte))
}

// hardwareAddress follows from the IP address, so that ARP caches stay right across a reboot.
func hardwareAddress(ip net.IP) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x00}, ip.To4()...)
}

func createBridge() error {
	gateway := net.ParseIP(Gateway)
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name, bridge.HardwareAddr = bridgeName, hardwareAddress(gateway)
	if err := netlink.LinkAdd(bridge); err != nil {
		return err
	}
	return configure(&netlink.Handle{}, bridgeName, gateway)
}

// configure gives an interface its address, and brings it and loopback up.
func configure(network *netlink.Handle, name string, ip net.IP) error {
	loopback, err := network.LinkByName("lo")
	if err != nil {
		return err
	}
	link, err := network.LinkByName(name)
	if err != nil {
		return err
	}
	address := &netlink.Addr{IPNet: &net.IPNet{IP: ip, Mask: net.CIDRMask(16, 32)}}
	return errors.Join(network.LinkSetUp(loopback), network.AddrAdd(link, address), network.LinkSetUp(link))
}

func cableName(number int) string { return "host" + strconv.Itoa(number) }

// plugIn connects the network namespace of a process to the bridge.
func plugIn(number, pid int) error {
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return err
	}
	ip := addressOf(number)
	cable := netlink.NewVeth(netlink.NewLinkAttrs())
	cable.Name, cable.MasterIndex, cable.Flags = cableName(number), bridge.Attrs().Index, net.FlagUp
	cable.PeerName, cable.PeerHardwareAddr, cable.PeerNamespace = "eth0", hardwareAddress(ip), netlink.NsPid(pid)
	if err := netlink.LinkAdd(cable); err != nil {
		return err
	}
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer namespace.Close()
	inside, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer inside.Close()
	return configure(inside, "eth0", ip)
}

// unplug removes a stopped host's interface, which the kernel would keep for as long as a closing socket lingers.
func unplug(number int) {
	if cable, err := netlink.LinkByName(cableName(number)); err == nil {
		_ = netlink.LinkDel(cable) // the kernel may have been quicker
	}
}
