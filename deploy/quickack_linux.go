package deploy

import (
	"net"
	"syscall"
)

// quickAck returns a function to call after each read. OpenSSH holds small packets back until the
// last is acknowledged, so a delayed ACK costs 40 ms; and Linux keeps dropping out of quick-ACK mode.
func quickAck(conn net.Conn) func() {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return func() {}
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return func() {}
	}
	set := func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) }
	return func() { _ = raw.Control(set) }
}
