package main

import (
	"net"
	"os"

	"go.uber.org/zap"
)

// tellSystemd lets `systemctl start` return, where the unit has Type=notify.
func tellSystemd(log *zap.Logger) func() {
	const variable = "NOTIFY_SOCKET"
	socket := os.Getenv(variable)
	if socket == "" {
		return nil
	}
	// The processes that the master starts do not speak for it.
	_ = os.Unsetenv(variable)
	return func() {
		conn, err := net.Dial("unixgram", socket)
		if err == nil {
			defer conn.Close()
			_, err = conn.Write([]byte("READY=1"))
		}
		if err != nil {
			log.Warn("systemd was not told of the start", zap.Error(err))
		}
	}
}
