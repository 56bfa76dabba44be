// Package random returns random text and numbers. With a seed, the numbers are those that Salt gives.
package random

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/hashutil"
	"github.com/natron-fleet/natron/internal/pyrandom"
	"github.com/natron-fleet/natron/value"
)

const longestText = 1 << 16

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("random.get_str", "Returns random text that is fit for a password.", text),
		execution.Define("random.rand_int", "Returns a number from start to end.", number),
		execution.Define("random.seed", "Returns a number below range that is always the same for this minion.", seeded),
		execution.Define("random.hash", "Returns the hash of text.", hash),
		execution.Define("random.str_encode", "Encodes text as base64.", encode),
	}}
}

// below returns a number from 0 to n-1, which without a seed cannot be predicted.
func below(n int64, seed value.Value) (int64, error) {
	if n <= 0 {
		return 0, errors.New("there is nothing to choose from")
	}
	if seed == nil {
		drawn, err := rand.Int(rand.Reader, big.NewInt(n))
		return drawn.Int64(), err
	}
	t, err := pyrandom.New(seed)
	if err != nil {
		return 0, err
	}
	return int64(t.Below(uint64(n))), nil
}

func text(_ context.Context, _ *execution.Host, p struct {
	Length      *int   `salt:"length"`
	Chars       string `salt:"chars"`
	Lowercase   *bool  `salt:"lowercase"`
	Uppercase   *bool  `salt:"uppercase"`
	Digits      *bool  `salt:"digits"`
	Punctuation *bool  `salt:"punctuation"`
	Whitespace  bool   `salt:"whitespace"`
	Printable   bool   `salt:"printable"`
}) (value.Value, error) {
	length, alphabet := *cmp.Or(p.Length, new(20)), []rune(p.Chars)
	if length < 0 || length > longestText {
		return nil, fmt.Errorf("length must be from 0 to %d", longestText)
	}
	for _, class := range []struct {
		wanted  *bool
		members string
	}{
		{p.Lowercase, "abcdefghijklmnopqrstuvwxyz"}, {p.Uppercase, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"}, {p.Digits, "0123456789"},
		{p.Punctuation, "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"}, {&p.Whitespace, " \t\n\r\v\f"},
	} {
		if p.Chars == "" && (p.Printable || execution.UnlessOff(class.wanted)) {
			alphabet = append(alphabet, []rune(class.members)...)
		}
	}
	chosen := make([]rune, length)
	for i := range chosen {
		n, err := below(int64(len(alphabet)), nil)
		if err != nil {
			return nil, err
		}
		chosen[i] = alphabet[n]
	}
	return value.String(chosen), nil
}

func number(_ context.Context, _ *execution.Host, p struct {
	Start *int64      `salt:"start"`
	End   *int64      `salt:"end"`
	Seed  value.Value `salt:"seed"`
}) (value.Value, error) {
	start, end := *cmp.Or(p.Start, new(int64(1))), *cmp.Or(p.End, new(int64(10)))
	n, err := below(end-start+1, p.Seed)
	return value.Int(start + n), err
}

func seeded(_ context.Context, host *execution.Host, p struct {
	Range *int64      `salt:"range"`
	Seed  value.Value `salt:"hash"`
}) (value.Value, error) {
	n, err := below(*cmp.Or(p.Range, new(int64(10))), cmp.Or[value.Value](p.Seed, value.String(host.ID)))
	return value.Int(n), err
}

func hash(_ context.Context, _ *execution.Host, p struct {
	Text      string `salt:"value"`
	Algorithm string `salt:"algorithm"`
}) (value.Value, error) {
	return hashutil.Sum(cmp.Or(p.Algorithm, "sha512"), p.Text)
}

func encode(_ context.Context, _ *execution.Host, p struct {
	Text    string `salt:"value"`
	Encoder string `salt:"encoder"`
}) (value.Value, error) {
	if cmp.Or(p.Encoder, "base64") != "base64" {
		return nil, errors.New("the only encoder is base64")
	}
	return value.String(base64.StdEncoding.EncodeToString([]byte(p.Text))), nil
}
