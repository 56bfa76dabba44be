package version

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/lazy"
)

// protocols is the oldest protocol that this build works with, and the one that it speaks. Tests of
// builds that cannot talk set it through the linker.
//
// Raise the second when one end comes to rely on something new in the other, and the first when
// support for an old end is dropped. From protocol 2 on, the hello, a job with its return, and the
// messages of an upgrade never change, so that a minion outside the range can still be upgraded.
var protocols = "1-2"

// Build is what one end of a connection says of itself.
type Build struct {
	Version string
	// Protocol is the one that it speaks, and Oldest the oldest that it works with.
	Protocol, Oldest int32
}

// Own returns the running build.
func Own() Build { return Parse(protocols + " " + String()) }

// Peer returns the build that sent these. One that sends no protocol speaks the first.
func Peer(version string, protocol, oldest int32) Build {
	return Build{Version: cmp.Or(version, "unknown"), Protocol: max(protocol, 1), Oldest: max(oldest, 1)}
}

// Encode returns the build as one line.
func (b Build) Encode() string { return fmt.Sprintf("%d-%d %s", b.Oldest, b.Protocol, b.Version) }

// Parse reverses Encode. What is missing counts as not sent.
func Parse(line string) Build {
	numbers, version, _ := strings.Cut(line, " ")
	oldest, protocol, _ := strings.Cut(numbers, "-")
	return Peer(version, number(protocol), number(oldest))
}

func number(digits string) int32 {
	parsed, _ := strconv.ParseInt(digits, 10, 32) // Anything else is 0.
	return int32(parsed)
}

// WorksWith reports whether each of two builds supports the other's protocol.
func (b Build) WorksWith(other Build) bool {
	return b.Protocol >= other.Oldest && other.Protocol >= b.Oldest
}

func mismatch(who string, peer, master Build, next string) error {
	age, needs := "old", fmt.Sprintf("The master needs protocol %d or later", master.Oldest)
	if peer.Protocol >= master.Oldest {
		age, needs = "new", fmt.Sprintf("It needs a master with protocol %d or later", peer.Oldest)
		next = "upgrade the master, or " + next
	}
	return fmt.Errorf("%s runs Natron %.64s (protocol %d), which is too %s for the master's %.64s (protocol %d). %s: %s",
		who, peer.Version, peer.Protocol, age, master.Version, master.Protocol, needs, next)
}

// CheckMinion says why a minion and a master cannot work together, and what to do, if that is so.
func CheckMinion(id string, minion, master Build) error {
	if minion.WorksWith(master) {
		return nil
	}
	return mismatch("the minion "+id, minion, master, "move the minion to the master's version with `natron exec "+id+" minion.upgrade`")
}

// CheckClient is CheckMinion for an operator's client.
func CheckClient(name string, client, master Build) error {
	if client.WorksWith(master) {
		return nil
	}
	return mismatch("the client of "+name, client, master, "use a client of the master's version")
}

// described matches a release's tag, and the number of commits since that `git describe` adds.
var described = lazy.Regexp(`^v?(\d+)\.(\d+)\.(\d+)(?:-(\d+)-g[0-9a-f]+)?`)

// Compare orders two versions. It is 0 where their numbers do not tell, as for a bare commit.
func Compare(a, b string) int {
	first, second := described().FindStringSubmatch(a), described().FindStringSubmatch(b)
	if first == nil || second == nil {
		return 0
	}
	return slices.CompareFunc(first[1:], second[1:], func(a, b string) int { return cmp.Compare(number(a), number(b)) })
}
