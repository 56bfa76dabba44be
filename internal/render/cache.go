package render

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

// cacheBudget is how many bytes of text each generation of a shelf may stand for. Parsed, they take
// about ten times that.
const cacheBudget = 512 << 10

// cache keeps what does not depend on the minion, by content, so it is never stale.
type cache struct {
	texts     shelf[string] // by SHA-256
	templates jinja.Cache
	documents shelf[document] // by file name
}

func (j *job) cache() *cache { return execution.Lasting[cache](j.host.Table) }

// read returns the text of a file of the job's environment.
func (j *job) read(name string) (string, error) {
	file, err := stat(j.ctx, j.host.Files, j.env, name)
	if err != nil {
		return "", err
	}
	texts := &j.cache().texts
	text, ok := texts.get(file.SHA256)
	if !ok {
		if text, err = fetch(j.ctx, j.host.Files, j.env, file); err != nil {
			return "", err
		}
		// A local file can change between being listed and being read.
		if sum := sha256.Sum256([]byte(text)); hex.EncodeToString(sum[:]) == file.SHA256 {
			texts.put(file.SHA256, text, len(text))
		}
	}
	j.sources[name] = text
	return text, nil
}

// document is the latest text that a file rendered to, parsed. Most files render alike every time.
type document struct {
	text string
	data value.Value
}

// yaml is value.ParseRenderedYAML, for which a nil typed means every line. The caller may change the data.
func (c *cache) yaml(ctx context.Context, name string, text []byte, typed func(line int) bool) (value.Value, error) {
	if known, ok := c.documents.get(name); ok && known.text == string(text) {
		return value.Clone(known.data), nil
	}
	// With a lookalike, the verdict depends on more than the text.
	hasLookalike := false
	data, err := value.ParseRenderedYAML(ctx, name, text, func(line int) bool {
		hasLookalike = true
		return typed == nil || typed(line)
	})
	// A short text with aliases can stand for a vast value.
	if err != nil || hasLookalike || len(text) > cacheBudget || bytes.Contains(text, []byte("&")) && count(data) > len(text) {
		return data, err
	}
	c.documents.put(name, document{string(text), data}, len(text))
	return value.Clone(data), nil
}

func count(v value.Value) int {
	n := 1
	switch v := v.(type) {
	case *value.List:
		for _, item := range v.Items {
			n += count(item)
		}
	case *value.Map:
		for _, e := range v.View() {
			n += count(e.Value)
		}
	}
	return n
}
