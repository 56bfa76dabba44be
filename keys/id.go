package keys

import (
	"fmt"
	"regexp"
)

const maxIDLength = 253

var idGrammar = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@+:-]*$`)

// CheckID refuses text that cannot name a minion or a machine. What passes is safe as a file name,
// as a segment of a tag, and as a glob or list that matches only itself.
func CheckID(id string) error {
	if len(id) > maxIDLength {
		return fmt.Errorf("the name %.20q... has %d characters, and the limit is %d", id, len(id), maxIDLength)
	}
	if !idGrammar.MatchString(id) {
		return fmt.Errorf("%q cannot be a name: start with a letter, digit or _, and go on with those or the marks . : - @ +", id)
	}
	return nil
}
