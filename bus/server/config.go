package server

import (
	"cmp"
	"crypto/tls"
	"fmt"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/natron-fleet/natron/bus"
)

// accountsText is the part of the server's configuration that does not depend on where it runs.
// WATCH gets the machines' own events straight from their stream, and all others redacted by a master.
// By default the server would remember 10,000 closed connections, at over 1 KiB each.
// The masters' static keys also make the server send the nonce that other clients sign.
const accountsText = `
max_payload: 1088KB
max_closed_clients: 64
ping_interval: %[8]q
system_account: SYS
accounts {
  AUTH  { users: [{nkey: %[1]s}] }
  SYS   { users: [{nkey: %[2]s}] }
  CORE  { users: [{nkey: %[3]s}], jetstream: enabled, exports: [{stream: "live.>", accounts: [WATCH]}, {stream: "repeat.>", accounts: [WATCH]}] }
  FLEET { users: [{nkey: %[4]s}] }
  OPS   { users: [{nkey: %[5]s}] }
  WATCH { imports: [
    {stream: {account: CORE, subject: "live.salt.cloud.>"}, to: "salt.cloud.>"}
    {stream: {account: CORE, subject: "live.natron.waiting.>"}, to: "natron.waiting.>"}
    {stream: {account: CORE, subject: "repeat.>"}, to: ">"}
  ] }
}
authorization {
  timeout: %[7]d
  auth_callout {
    account: AUTH
    issuer: %[6]s
    auth_users: [%[1]s, %[2]s, %[3]s, %[4]s, %[5]s]
  }
}
`

const (
	authTimeoutSeconds = 3
	tlsTimeoutSeconds  = 10
	// handshakesPerSecond stays under what one master's callout can answer, so that a whole fleet
	// returning at once gets in and does not time out together.
	handshakesPerSecond = 500
	// largestStore is no real limit, as streams have caps of their own. Left alone, the server would
	// refuse those on a small disk.
	largestStore = 1 << 40
)

// MasterAccounts lists the accounts in which a master has a connection.
func MasterAccounts() []string {
	return []string{bus.AccountAuth, bus.AccountSystem, bus.AccountCore, bus.AccountFleet, bus.AccountOps}
}

func (c Config) accounts() (string, error) {
	var fields []any
	for _, account := range MasterAccounts() {
		publicKey, err := c.MasterKey(account).PublicKey()
		if err != nil {
			return "", err
		}
		fields = append(fields, publicKey)
	}
	issuer, err := c.Issuer.PublicKey()
	return fmt.Sprintf(accountsText, append(fields, issuer, authTimeoutSeconds, bus.PingInterval)...), err
}

func (c Config) options() (*natsserver.Options, error) {
	text, err := c.accounts()
	if err != nil {
		return nil, err
	}
	text += fmt.Sprintf("tls { timeout: %d, connection_rate_limit: %d }\n", tlsTimeoutSeconds, handshakesPerSecond)
	options := &natsserver.Options{}
	if err := options.ProcessConfigString(text); err != nil {
		return nil, err
	}
	options.ServerName = bus.MasterName
	options.Host, options.Port = c.Host, cmp.Or(c.Port, natsserver.RANDOM_PORT)
	options.NoSigs = true
	options.JetStream, options.StoreDir = true, c.StoreDir
	// By default the server acknowledges writes that a power cut would lose.
	options.SyncAlways = true
	options.JetStreamMaxStore = largestStore
	options.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: c.Certificate, SessionTicketsDisabled: true}
	return options, nil
}
