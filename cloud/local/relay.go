package local

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// relayAddress is where a machine with a private network finds the bus. The machine's first process
// opens that socket inside, and hands it to the supervisor, which can reach the host's network.
const relayAddress = "127.0.0.1:4222"

const (
	busDialTimeout = 10 * time.Second
	// acceptPause keeps a supervisor that is out of descriptors from spinning.
	acceptPause = 100 * time.Millisecond
)

func sendRelayListener(control *net.UnixConn) error {
	listener, err := net.Listen("tcp", relayAddress)
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer socket.Close()
	_, _, err = control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(socket.Fd())), nil)
	return err
}

func receiveRelayListener(control *net.UnixConn) (*net.TCPListener, error) {
	const fdSize = 4
	rights := make([]byte, syscall.CmsgSpace(fdSize))
	_, size, _, _, err := control.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:size])
	if err != nil || len(messages) == 0 {
		return nil, errors.New("it sent no socket for the relay")
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fds[0]), "relay")
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// relay joins each connection to the bus, whose address it reads afresh from a file.
func relay(listener *net.TCPListener, addressFile string) {
	for {
		minion, err := listener.AcceptTCP()
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			defer minion.Close()
			// While the master is away, the minion sees the connection close and tries again.
			if bus, err := dialBus(addressFile); err == nil {
				defer bus.Close()
				join(minion, bus)
			}
		}()
	}
}

func dialBus(addressFile string) (*net.TCPConn, error) {
	address, err := os.ReadFile(addressFile)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout("tcp", string(address), busDialTimeout)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

func join(a, b *net.TCPConn) {
	var directions sync.WaitGroup
	for from, to := range map[*net.TCPConn]*net.TCPConn{a: b, b: a} {
		directions.Go(func() {
			_, _ = io.Copy(to, from)
			_ = to.CloseWrite()
		})
	}
	directions.Wait()
}
