package bus

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// The accounts on the server.
const (
	AccountAuth   = "AUTH"  // the auth callout
	AccountSystem = "SYS"   // connection events and kicks
	AccountCore   = "CORE"  // JetStream; masters and workers
	AccountFleet  = "FLEET" // minions
	AccountOps    = "OPS"   // operators
	AccountWatch  = "WATCH" // plain subscribers to events
)

// Minion is a minion's address. It holds the key's fingerprint beside the id, so a connection made
// with a deleted or replaced key shares no subject with the minion that has the id now.
type Minion struct {
	ID          string
	Fingerprint string
}

// MinionWithKey returns the address of the minion with this id and public key.
func MinionWithKey(id, publicKey string) Minion {
	sum := sha256.Sum256([]byte(publicKey))
	return Minion{ID: id, Fingerprint: hex.EncodeToString(sum[:12])}
}

// ParseMinion reverses Minion.String.
func ParseMinion(address string) (Minion, error) {
	token, fingerprint, found := strings.Cut(address, ".")
	if !found {
		return Minion{}, fmt.Errorf("%q is not a minion's address", address)
	}
	id, err := Unescape(token)
	return Minion{ID: id, Fingerprint: fingerprint}, err
}

// String returns the address as two subject tokens. It is also the connection's user name.
func (m Minion) String() string { return Escape(m.ID) + "." + m.Fingerprint }

// Commands is the subject on which the minion listens.
func (m Minion) Commands() string { return "job." + m.String() }

// Twins is the subject on which processes that hold the same key find each other.
func (m Minion) Twins() string { return "twin." + m.String() }

// Inbox is the prefix of the minion's reply subjects.
func (m Minion) Inbox() string { return "in." + m.String() }

// Request is the subject on which the minion sends one kind of message to the masters.
func (m Minion) Request(kind string) string { return "up." + m.String() + "." + kind }

// What minions send up.
const (
	UpHello    = "hello"
	UpAnswer   = "answer"
	UpReturn   = "return"
	UpPiece    = "piece"
	UpProgress = "progress"
	UpFiles    = "files"
	UpPillar   = "pillar"
	UpEvent    = "event"
	UpMine     = "mine"
	UpOwnJob   = "own-job"
	UpConflict = "conflict"
	UpLeaving  = "leaving"
	UpBinary   = "binary"
)

// AllUp matches what every minion sends up.
const AllUp = "up.*.*.*"

// ParseUp returns the sender and kind of a subject that matches AllUp.
func ParseUp(subject string) (Minion, string, error) {
	rest := strings.TrimPrefix(subject, "up.")
	last := strings.LastIndexByte(rest, '.')
	minion, err := ParseMinion(rest[:max(last, 0)])
	return minion, rest[last+1:], err
}

// Principal is the name of an operator, or of a master when it calls a worker.
type Principal string

// Inbox is the prefix of the principal's reply subjects.
func (p Principal) Inbox() string { return "in." + Escape(string(p)) }

// Request is the subject on which the principal asks for an operation.
func (p Principal) Request(operation string) string {
	return "api." + Escape(string(p)) + "." + operation
}

// InInbox reports whether a reply subject lies in an inbox. NATS does not check reply subjects, so
// without this a sender could aim the master's answer at any subject of its account.
func InInbox(reply, inbox string) bool { return strings.HasPrefix(reply, inbox+".") }
