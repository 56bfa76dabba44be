package deploy

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// onSocket runs f on the connection's socket, if it is a TCP connection.
func onSocket(conn net.Conn, f func(fd int)) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { f(int(fd)) })
		}
	}
}

// ackNow is for after each read. OpenSSH holds small packets back until the last is acknowledged,
// so a delayed ACK costs 40 ms; and Linux keeps dropping out of quick-ACK mode.
func ackNow(conn net.Conn) {
	onSocket(conn, func(fd int) { _ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
}

// isNearby reports whether a round trip on this connection costs next to nothing.
func isNearby(conn net.Conn) (nearby bool) {
	onSocket(conn, func(fd int) {
		info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		nearby = err == nil && info.Min_rtt > 0 && time.Duration(info.Min_rtt)*time.Microsecond < time.Millisecond/2
	})
	return nearby
}
