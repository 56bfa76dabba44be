package deploy

import (
	"context"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func (c *connector) openAgent(ctx context.Context) (keys []ssh.Signer, closeAgent func(), err error) {
	if c.target.AgentSocket == "" {
		return nil, func() {}, nil
	}
	conn, err := (&net.Dialer{Timeout: c.target.StallTimeout}).DialContext(ctx, "unix", c.target.AgentSocket)
	if err != nil {
		return nil, func() {}, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	keys, err = agent.NewClient(agentConn{conn, c.target.StallTimeout}).Signers()
	return keys, func() { stop(); _ = conn.Close() }, err
}

// agentConn gives each request to the agent a deadline.
type agentConn struct {
	conn  net.Conn
	limit time.Duration
}

func (a agentConn) Read(p []byte) (int, error) { return a.conn.Read(p) }

func (a agentConn) Write(p []byte) (int, error) {
	if err := a.conn.SetDeadline(time.Now().Add(a.limit)); err != nil {
		return 0, err
	}
	return a.conn.Write(p)
}
