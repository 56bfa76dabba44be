package network

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

func connect(ctx context.Context, _ *execution.Host, p struct {
	Host     string        `salt:"host"`
	Port     uint16        `salt:"port"`
	Timeout  time.Duration `salt:"timeout"`
	Protocol string        `salt:"proto"`
	Family   string        `salt:"family"`
}) (execution.Result, error) {
	if p.Host == "" || p.Port == 0 || cmp.Or(p.Protocol, "tcp") != "tcp" {
		return execution.Result{}, errors.New("needs a host and a TCP port")
	}
	dialer := net.Dialer{Timeout: cmp.Or(p.Timeout, 5*time.Second)}
	conn, err := dialer.DialContext(ctx, "tcp"+strings.TrimPrefix(p.Family, "ipv"), net.JoinHostPort(p.Host, fmt.Sprint(p.Port)))
	if err != nil {
		answer := lookup.Texts("comment", fmt.Sprintf("Unable to connect to %s on tcp port %d: %v", p.Host, p.Port, err))
		answer.Set("result", value.Bool(false))
		return execution.Result{Value: answer, Retcode: 1}, nil
	}
	defer conn.Close()
	address, _, err := net.SplitHostPort(conn.RemoteAddr().String())
	answer := lookup.Texts("comment", fmt.Sprintf("Successfully connected to %s (%s) on tcp port %d", p.Host, address, p.Port))
	answer.Set("result", value.Bool(true))
	return execution.Result{Value: answer}, err
}

func ping(ctx context.Context, _ *execution.Host, p struct {
	Host    string `salt:"host"`
	Seconds uint16 `salt:"timeout"`
	Boolean bool   `salt:"return_boolean"`
}) (execution.Result, error) {
	if p.Host == "" {
		return execution.Result{}, errors.New("needs a host")
	}
	argv := []string{"ping", "-c", "4", "-W", fmt.Sprint(cmp.Or(p.Seconds, 10)), "--", p.Host}
	ran, err := process.Run(ctx, process.Command{Argv: argv, MergeOutput: true})
	if p.Boolean {
		return execution.Result{Value: value.Bool(ran.Code == 0), Retcode: ran.Code}, err
	}
	return execution.Result{Value: value.String(strings.TrimSpace(ran.Stdout)), Retcode: ran.Code}, err
}

// The flags of a route.
const (
	routeUp      = 0x1
	routeGateway = 0x2
	routeHost    = 0x4
	routeReject  = 0x200
)

// kernelAddress reads an address in hex. The kernel writes one of IPv4 as a number, and every CPU
// that the minion runs on puts the low byte first.
func kernelAddress(text string) string {
	octets, _ := hex.DecodeString(text)
	if len(octets) == net.IPv4len {
		slices.Reverse(octets)
	}
	address, _ := netip.AddrFromSlice(octets)
	return address.String()
}

// readRoute takes a line of /proc/net/route or /proc/net/ipv6_route. It is nil for a heading or an unusable route.
func readRoute(line string) *value.Map {
	var family, destination, gateway, mask, flagsInHex, device string
	switch f := strings.Fields(line); len(f) {
	case 11:
		family, destination, gateway, mask, flagsInHex, device = "inet", kernelAddress(f[1]), f[2], kernelAddress(f[7]), f[3], f[0]
	case 10:
		bits, _ := strconv.ParseUint(f[1], 16, 8)
		family, destination, gateway, flagsInHex, device = "inet6", fmt.Sprint(kernelAddress(f[0]), "/", bits), f[4], f[8], f[9]
	}
	flags, _ := strconv.ParseUint(flagsInHex, 16, 32)
	if flags&(routeUp|routeReject) != routeUp {
		return nil
	}
	letters := "U"
	if flags&routeGateway != 0 {
		letters += "G"
	}
	if flags&routeHost != 0 {
		letters += "H"
	}
	return lookup.Texts("addr_family", family, "destination", destination, "gateway", kernelAddress(gateway), "netmask", mask, "flags", letters, "interface", device)
}

type familyArgument struct {
	Family string `salt:"family"`
}

func routes(onlyDefault bool) func(context.Context, *execution.Host, familyArgument) (value.Value, error) {
	return func(_ context.Context, _ *execution.Host, p familyArgument) (value.Value, error) {
		tables, known := map[string][]string{"": {"route", "ipv6_route"}, "inet": {"route"}, "inet6": {"ipv6_route"}}[p.Family]
		if !known {
			return nil, errors.New("family must be inet or inet6")
		}
		found := value.NewList()
		for _, table := range tables {
			// A kernel without IPv6 lacks that table.
			text, err := os.ReadFile("/proc/net/" + table)
			if err != nil && table == "route" {
				return nil, err
			}
			for line := range strings.Lines(string(text)) {
				if route := readRoute(line); route != nil && (!onlyDefault || isDefault(route)) {
					found.Items = append(found.Items, route)
				}
			}
		}
		return found, nil
	}
}

func isDefault(route *value.Map) bool {
	destination, _ := route.Get("destination")
	mask, _ := route.Get("netmask")
	return destination == value.String("::/0") || mask == value.String("0.0.0.0")
}
