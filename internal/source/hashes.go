package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value/plaintext"
)

func (s Spec) expectedHash(ctx context.Context, host *execution.Host, address string) (digest.Digest, error) {
	if want, ok := digest.Parse(s.Hash); ok {
		return want, nil
	}
	if !strings.Contains(s.Hash, "://") && !path.IsAbs(s.Hash) {
		return digest.Digest{}, errors.New("source_hash must be a whole hash, such as sha256=HEX, or the URL of a file of hashes")
	}
	list := Unverified(s.Hash)
	list.VerifySSL, list.Env = s.VerifySSL, s.Env
	text, err := list.Text(ctx, host)
	if err != nil {
		// Not wrapped: a missing list must not pass for a missing source, and so pick the next one.
		return digest.Digest{}, errors.New("source_hash: " + err.Error())
	}
	address, _, _ = strings.Cut(address, "?")
	name := cmp.Or(s.HashName, path.Base(address))
	want, ok := pickHash(text, name)
	if !ok {
		return want, fmt.Errorf("%s has no hash for %s; set source_hash_name to the name that it uses", Redact(s.Hash), name)
	}
	return want, nil
}

// pickHash finds a name's hash in the output of sha256sum and its kin, GNU or BSD. A list with one
// hash gives that, whatever name is beside it.
func pickHash(list, name string) (digest.Digest, bool) {
	var all, sameBase []digest.Digest
	for line := range strings.Lines(plaintext.Normalize(list)) {
		words := strings.Fields(line)
		for i, word := range words {
			found, ok := digest.Parse(word)
			if !ok {
				continue
			}
			listed := strings.Join(slices.Delete(words, i, i+1), " ")
			if _, inner, bsd := strings.Cut(listed, "("); bsd && strings.HasSuffix(inner, "=") {
				listed = strings.TrimRight(inner, ") =")
			}
			if listed = path.Clean(strings.TrimPrefix(listed, "*")); listed == path.Clean(name) {
				return found, true
			} else if path.Base(listed) == name {
				sameBase = append(sameBase, found)
			}
			all = append(all, found)
			break
		}
	}
	for _, candidates := range [][]digest.Digest{sameBase, all} {
		if len(candidates) == 1 {
			return candidates[0], true
		}
	}
	return digest.Digest{}, false
}
