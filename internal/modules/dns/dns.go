// Package dns holds Salt's modules dnsutil and dig. Neither needs the program dig.
package dns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/value"
)

const timeLimit = 20 * time.Second

// Module lists the package's functions.
func Module() execution.Module {
	functions := []*execution.Function{
		execution.Define("dig.TXT", "Returns a name's TXT records, each in quotes.", ask(texts)),
		execution.Define("dnsutil.serial", "Returns a zone's serial number, which it keeps in a grain, or raises it.", serial),
	}
	for _, module := range []string{"dig", "dnsutil"} {
		functions = append(functions,
			execution.Define(module+".A", "Returns a name's IPv4 addresses.", ask(addresses("ip4"))),
			execution.Define(module+".AAAA", "Returns a name's IPv6 addresses.", ask(addresses("ip6"))),
			execution.Define(module+".check_ip", "Says whether text is an address or a network.", checkIP))
	}
	return execution.Module{Functions: functions}
}

type question struct {
	Name   string `salt:"host"`
	Server string `salt:"nameserver"`
}

type lookUp func(ctx context.Context, resolver *net.Resolver, name string) ([]string, error)

// ask gives an empty list only if the name has no such record. A server that does not answer is an error.
func ask(find lookUp) func(context.Context, *execution.Host, question) (value.Value, error) {
	return func(ctx context.Context, _ *execution.Host, q question) (value.Value, error) {
		ctx, cancel := context.WithTimeout(ctx, timeLimit)
		defer cancel()
		resolver := &net.Resolver{PreferGo: true}
		if q.Server != "" {
			server, err := settings.HostPort(q.Server, 53)
			if err != nil {
				return nil, err
			}
			resolver.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, server)
			}
		}
		records, err := find(ctx, resolver, q.Name)
		failed, _ := errors.AsType[*net.DNSError](err)
		if _, otherFamily := errors.AsType[*net.AddrError](err); otherFamily || failed != nil && failed.IsNotFound {
			err = nil
		}
		return value.Strings(records), err
	}
}

func addresses(family string) lookUp {
	return func(ctx context.Context, resolver *net.Resolver, name string) ([]string, error) {
		found, err := resolver.LookupNetIP(ctx, family, name)
		sort.Slice(found, func(i, j int) bool { return found[i].Less(found[j]) }) // or a managed file would change with each rotation
		records := make([]string, len(found))
		for i, address := range found {
			records[i] = address.Unmap().String()
		}
		return records, err
	}
}

func texts(ctx context.Context, resolver *net.Resolver, name string) ([]string, error) {
	records, err := resolver.LookupTXT(ctx, name)
	for i := range records {
		records[i] = strconv.Quote(records[i])
	}
	return records, err
}

func checkIP(_ context.Context, _ *execution.Host, p struct {
	Address string `salt:"addr,ip_addr"`
}) (value.Value, error) {
	_, err := target.ParseNetwork(p.Address)
	return value.Bool(err == nil), nil
}

// serial numbers are the date and two digits, and only ever rise.
func serial(_ context.Context, host *execution.Host, p struct {
	Zone   string `salt:"zone"`
	Update bool   `salt:"update"`
}) (value.Value, error) {
	name, number := strings.TrimSuffix("dnsserial_"+p.Zone, "_"), time.Now().Format("20060102")+"01"
	next := func(all *value.Map) error {
		stored, _ := all.Entry(name)
		switch text, _ := stored.Text(); {
		case text != "" && !p.Update:
			number = text
		case text >= number:
			n, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return fmt.Errorf("the grain %s is not a serial number", name)
			}
			number = strconv.FormatInt(n+1, 10)
		}
		all.Set(name, value.String(number))
		return nil
	}
	var err error
	if p.Update && !host.Test {
		err = grains.Change(host.DataDir, host.Grains(), next)
	} else {
		err = next(host.Grains().Clone())
	}
	return value.String(number), err
}
