// Package hashutil hashes, signs and encodes text.
package hashutil

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	functions := []*execution.Function{
		execution.Define("hashutil.digest", "Returns the hash of text.", digestText),
		execution.Define("hashutil.digest_file", "Returns the hash of a file.", digestFile),
		execution.Define("hashutil.base64_b64encode", "Encodes text as one line of base64.", encode),
		execution.Define("hashutil.base64_encodestring", "Encodes text as base64 in lines of 76.", encodeLines),
		execution.Define("hashutil.base64_b64decode", "Decodes base64.", decode),
		execution.Define("hashutil.base64_decodestring", "Decodes base64.", decode),
		execution.Define("hashutil.hmac_compute", "Returns the HMAC-SHA256 of text, in hex.", computeSignature),
		execution.Define("hashutil.hmac_signature", "Says whether an HMAC-SHA256 in base64 is right.", checkSignature),
	}
	for _, algorithm := range []string{"md5", "sha256", "sha512"} {
		functions = append(functions, execution.Define("hashutil."+algorithm+"_digest", "Returns the "+algorithm+" hash of text.",
			func(_ context.Context, _ *execution.Host, p input) (value.Value, error) {
				return Sum(algorithm, p.Text)
			}))
	}
	return execution.Module{Functions: functions}
}

type input struct {
	Text string `salt:"instr"`
}

// Sum returns the hash of text in hex.
func Sum(algorithm, text string) (value.Value, error) {
	sum, err := digest.Of(algorithm, strings.NewReader(text))
	return value.String(sum.Hex), err
}

func digestText(_ context.Context, _ *execution.Host, p struct {
	input
	Algorithm string `salt:"checksum"`
}) (value.Value, error) {
	return Sum(cmp.Or(p.Algorithm, "md5"), p.Text)
}

func digestFile(_ context.Context, _ *execution.Host, p struct {
	Path      string `salt:"infile"`
	Algorithm string `salt:"checksum"`
}) (value.Value, error) {
	file, err := safefile.Open(p.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum, err := digest.Of(cmp.Or(p.Algorithm, "md5"), file)
	return value.String(sum.Hex), err
}

func encode(_ context.Context, _ *execution.Host, p input) (value.Value, error) {
	return value.String(base64.StdEncoding.EncodeToString([]byte(p.Text))), nil
}

func encodeLines(_ context.Context, _ *execution.Host, p input) (value.Value, error) {
	const bytesPerLine = 57
	var lines []byte
	for chunk := range slices.Chunk([]byte(p.Text), bytesPerLine) {
		lines = append(base64.StdEncoding.AppendEncode(lines, chunk), '\n')
	}
	return value.String(lines), nil
}

func decode(_ context.Context, _ *execution.Host, p input) (value.Value, error) {
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(p.Text), ""))
	if err != nil {
		return nil, errors.New("the text is not base64")
	}
	return value.String(decoded), nil
}

type signed struct {
	Text   string `salt:"string"`
	Secret string `salt:"shared_secret"`
}

func (s signed) signature() []byte {
	mac := hmac.New(sha256.New, []byte(s.Secret))
	mac.Write([]byte(s.Text))
	return mac.Sum(nil)
}

func computeSignature(_ context.Context, _ *execution.Host, p signed) (value.Value, error) {
	return value.String(hex.EncodeToString(p.signature())), nil
}

func checkSignature(_ context.Context, _ *execution.Host, p struct {
	signed
	Challenge string `salt:"challenge_hmac"`
}) (value.Value, error) {
	return value.Bool(hmac.Equal(base64.StdEncoding.AppendEncode(nil, p.signature()), []byte(p.Challenge))), nil
}
