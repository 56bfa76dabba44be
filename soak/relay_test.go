//go:build soak

package soak

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

// relay passes connections on to an address. Each send on the channel cuts one that is open.
func relay(t *testing.T, to string) (address string, cut chan<- struct{}) {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	cuts := make(chan struct{}, 1)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go pass(near, to, cuts)
		}
	}()
	return listener.Addr().String(), cuts
}

func pass(near net.Conn, to string, cuts <-chan struct{}) {
	defer near.Close()
	far, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer far.Close()
	open, closed := context.WithCancel(context.Background())
	defer closed()
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			defer closed()
			_, _ = io.Copy(ends[0], ends[1])
		}()
	}
	select {
	case <-open.Done():
	case <-cuts:
	}
}
