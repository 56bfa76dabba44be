package bus

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
)

// MaxNewcomers is how many logins with keys that are not accepted a master works on at once.
const MaxNewcomers = 16

// JoinTokenPrefix gives the format's version, and lets scanners of secrets recognise a token.
const JoinTokenPrefix = "natron-join-1."

// JoinToken lets a host enrol itself, and tells it which master to trust.
type JoinToken struct {
	Secret [24]byte
	CA     Fingerprint
}

// Text returns the token as one word, with a checksum.
func (t JoinToken) Text() string {
	body := slices.Concat(t.Secret[:], t.CA[:])
	return JoinTokenPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body)))
}

// ParseJoinToken reverses Text, whatever space or byte order mark surrounds it. Its errors do not quote the text.
func ParseJoinToken(text string) (JoinToken, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	encoded, found := strings.CutPrefix(text, JoinTokenPrefix)
	if !found {
		return JoinToken{}, errors.New("this is not a join token, which starts with " + JoinTokenPrefix + " and comes from `natron key --token`")
	}
	var token JoinToken
	body, _ := base64.RawURLEncoding.DecodeString(encoded) // The comparison below catches every fault.
	copy(token.CA[:], body[copy(token.Secret[:], body):])
	if token.Text() != text {
		return JoinToken{}, errors.New("the join token is cut short or mistyped: copy it again, as one line")
	}
	return token, nil
}

// Joiner is a host that asks how its joining stands.
type Joiner struct{ Minion }

// AllJoining matches the question of every Joiner. What follows its first token is a minion's address.
const AllJoining = "join.*.*"

// Request is the subject of the Joiner's one question.
func (j Joiner) Request(string) string { return "join." + j.String() }

// JoinRefusal is a refusal whose reason the client may learn, as it has shown a token that this
// installation issued.
type JoinRefusal struct {
	Joiner Joiner
	Reason string
}

func (r *JoinRefusal) Error() string { return r.Reason }
