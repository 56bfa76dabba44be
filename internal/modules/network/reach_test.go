package network

import (
	"testing"

	"github.com/natron-fleet/natron/value"
)

func TestRoutesAreReadFromTheKernelsTables(t *testing.T) {
	const zeros = "00000000000000000000000000000000"
	for line, want := range map[string]string{
		"Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT":                                      "{}",
		"eth0 00000000 010200C0 0003 0 0 0 00000000 0 0 0":                                                            "{'addr_family': 'inet', 'destination': '0.0.0.0', 'gateway': '192.0.2.1', 'netmask': '0.0.0.0', 'flags': 'UG', 'interface': 'eth0'}",
		"20010db8000000000000000000000000 40 " + zeros + " 00 " + zeros + " 00000100 00000001 00000000 00000001 eth0": "{'addr_family': 'inet6', 'destination': '2001:db8::/64', 'gateway': '::', 'netmask': '', 'flags': 'U', 'interface': 'eth0'}",
		zeros + " 00 " + zeros + " 00 " + zeros + " ffffffff 00000001 00000000 00200200 lo":                           "{}",
	} {
		if got := value.Repr(readRoute(line).Clone()); got != want {
			t.Errorf("%s: %s", line, got)
		}
	}
}
