package minion_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// relay passes connections on to the master until it is told to drop everything without a word.
type relay struct {
	net.Listener
	dropping atomic.Bool
	// hungUp counts the ends that have closed their connection.
	hungUp atomic.Int32
}

func startRelay(t *testing.T, address, master string) *relay {
	r := &relay{Listener: testenv.Must(net.Listen("tcp", address))}
	t.Cleanup(func() { r.Close() })
	go func() {
		for {
			minion, err := r.Accept()
			if err != nil {
				return
			}
			if onward, err := net.Dial("tcp", master); err == nil {
				go r.pass(minion, onward)
				go r.pass(onward, minion)
			}
		}
	}()
	return r
}

func (r *relay) pass(from, to net.Conn) {
	defer from.Close()
	for buffer := make([]byte, 32<<10); ; {
		count, err := from.Read(buffer)
		if err != nil {
			r.hungUp.Add(1)
			return
		}
		if !r.dropping.Load() {
			_, _ = to.Write(buffer[:count])
		}
	}
}

// resolveAllTo answers every question for an IPv4 address, inside this process.
func resolveAllTo(t *testing.T, address *atomic.Pointer[netip.Addr]) {
	usual := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = usual })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		asker, server := net.Pipe()
		go func() {
			defer server.Close()
			// Over a stream, each message follows its length in two bytes.
			var message dnsmessage.Message
			question := make([]byte, 1024)
			if count, err := io.ReadAtLeast(server, question, 3); err != nil || message.Unpack(question[2:count]) != nil {
				return
			}
			message.Response, message.Authoritative = true, true
			if asked := message.Questions[0]; asked.Type == dnsmessage.TypeA {
				header := dnsmessage.ResourceHeader{Name: asked.Name, Type: asked.Type, Class: asked.Class}
				message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.Load().As4()}}}
			}
			answer := testenv.Must(message.Pack())
			_, _ = server.Write(append([]byte{0, byte(len(answer))}, answer...))
		}()
		return asker, nil
	}}
}

func TestBothEndsNoticeADroppedLinkAndTheMinionFindsTheMasterAtItsNewAddress(t *testing.T) {
	m := mastertest.Start(t, nil)
	old := startRelay(t, "127.0.0.2:0", m.Address())
	_, port, _ := net.SplitHostPort(old.Addr().String())
	startRelay(t, "127.0.0.3:"+port, m.Address())
	var address atomic.Pointer[netip.Addr]
	address.Store(new(netip.MustParseAddr("127.0.0.2")))
	resolveAllTo(t, &address)
	one := mastertest.NewMinion("web1")
	one.Options.Set("master", value.String("master.test:"+port))
	t.Cleanup(testenv.Must(m.Join(t.Context(), one, t.TempDir())))

	old.dropping.Store(true)
	address.Store(new(netip.MustParseAddr("127.0.0.3")))
	ctx, cancel := context.WithTimeout(t.Context(), 6*bus.PingInterval)
	defer cancel()
	if err := m.Worker.Fleet.Await(ctx, one.Key); err != nil {
		t.Fatal(err)
	}
	for old.hungUp.Load() < 2 {
		if time.Sleep(100 * time.Millisecond); ctx.Err() != nil {
			t.Fatalf("%d ends gave the dead link up", old.hungUp.Load())
		}
	}
}
