package value

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/natron-fleet/natron/value/plaintext"
)

// MaxFileSize is the size in bytes of the largest document that is read.
const MaxFileSize = plaintext.MaxFileSize

const (
	maxDepth        = 200
	maxNodes        = 1_000_000
	maxExpandedText = 64 << 20

	tooLarge     = "larger than the limit of 16 MiB; split it into several files"
	tooDeep      = "nested deeper than the limit of 200 levels"
	tooManyNodes = "more than the limit of 1,000,000 values, counting what aliases stand for; split it into several files"
)

// ReadYAML reads a file that holds a mapping, or nothing.
func ReadYAML(path string) (*Map, error) {
	return (&builder{ctx: context.Background(), file: path}).read()
}

func (b *builder) read() (*Map, error) {
	file, err := os.Open(b.file)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	document, err := b.parse(data)
	if err != nil {
		return nil, err
	}
	switch document := document.(type) {
	case *Map:
		return document, nil
	case None:
		return NewMap(), nil
	}
	return nil, Errorf(Pos{File: b.file, Line: 1}, "expected lines of the form `name: value`, found %s", document.TypeName())
}

// ParseYAML reads one YAML document with Salt's typing. An empty one is None. Every alias becomes a
// copy of its anchor. The file name is used only in positions and errors.
func ParseYAML(file string, data []byte) (Value, error) {
	return (&builder{ctx: context.Background(), file: file}).parse(data)
}

func (b *builder) parse(data []byte) (Value, error) {
	if len(data) > MaxFileSize {
		return nil, Errorf(Pos{File: b.file}, tooLarge)
	}
	data = []byte(plaintext.Normalize(string(data)))
	if len(data) > maxNodes && fewestNodes(data) > maxNodes {
		return nil, Errorf(Pos{File: b.file}, tooManyNodes)
	}
	documents, err := parseDocuments(data)
	switch {
	case err != nil:
		return nil, syntaxError(b.file, data, err)
	case len(documents) == 0:
		return None{}, nil
	case len(documents) > 1:
		return nil, Errorf(b.pos(documents[1]), "a second YAML document starts here; remove the `---`")
	}
	return b.build(documents[0].Content[0], 0)
}

// parseDocuments returns the first two documents, which is enough to tell that there are too many.
func parseDocuments(data []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); len(documents) < 2; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// builder turns the library's nodes into values, within the limits.
type builder struct {
	ctx  context.Context
	file string
	// typed says whether a person wrote a line. It is nil if a program wrote them all.
	typed       func(line int) bool
	nodes, text int
}

func (b *builder) pos(node *yaml.Node) Pos { return Pos{b.file, node.Line} }

func (b *builder) build(node *yaml.Node, depth int) (Value, error) {
	at := b.pos(node)
	node = followAlias(node)
	b.nodes++
	b.text += len(node.Value)
	if b.nodes%nodesAtOnce == 0 {
		if err := Hold(b.ctx, int64(b.nodes)*parsedNode); err != nil {
			return nil, Errorf(at, "%v", err)
		}
	}
	switch {
	case b.nodes > maxNodes:
		return nil, Errorf(at, tooManyNodes)
	case b.text > maxExpandedText:
		return nil, Errorf(at, "aliases expand to more than the limit of 64 MiB of text")
	case node.Kind == yaml.ScalarNode:
		return b.scalar(node)
	case depth >= maxDepth:
		return nil, Errorf(at, tooDeep)
	case node.Kind == yaml.SequenceNode && node.Tag == "!!seq":
		return b.list(node, depth+1)
	case node.Kind == yaml.MappingNode && (node.Tag == "!!map" || node.Tag == "!!omap"):
		return b.mapping(node, depth+1)
	}
	return nil, b.badTag(node)
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (b *builder) scalar(node *yaml.Node) (Value, error) {
	if node.Style == 0 {
		if problem := lookalike(node.Value); problem != "" && b.typed != nil && b.typed(node.Line) {
			return nil, Errorf(b.pos(node), "%s, or quote the whole text if it is meant", problem)
		}
		return plainScalar(node.Value), nil
	}
	switch node.Tag {
	case "!!str", "!!python/unicode", "!!timestamp":
		return String(node.Value), nil
	case "!!null":
		return None{}, nil
	case "!!bool":
		if v, ok := plainScalar(node.Value).(Bool); ok {
			return v, nil
		}
	case "!!int":
		if v, ok := plainScalar(node.Value).(Int); ok {
			return v, nil
		}
	case "!!float":
		if v, ok := plainScalar(node.Value).(Float); ok {
			return v, nil
		}
		if f, err := strconv.ParseFloat(node.Value, 64); err == nil {
			return Float(f), nil
		}
	case "!!binary":
		if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), "")); err == nil {
			return String(data), nil
		}
	}
	return nil, b.badTag(node)
}

func (b *builder) badTag(node *yaml.Node) error {
	return Errorf(b.pos(node), "this YAML tag is unknown or does not fit its value; quote text that starts with `!`")
}

// entry builds a value and notes where and how it was written.
func (b *builder) entry(node *yaml.Node, depth int) (Entry, error) {
	v, err := b.build(node, depth)
	return Entry{Value: v, Pos: b.pos(node), valueSpelling: spellingOf(v, followAlias(node).Value)}, err
}

func (b *builder) list(node *yaml.Node, depth int) (Value, error) {
	list := &List{Items: make([]Value, 0, len(node.Content)), origins: make([]origin, 0, len(node.Content))}
	for _, child := range node.Content {
		item, err := b.entry(child, depth)
		if err != nil {
			return nil, err
		}
		list.AppendEntry(item)
	}
	return list, nil
}

func (b *builder) mapping(node *yaml.Node, depth int) (Value, error) {
	own := &Map{entries: make([]Entry, 0, len(node.Content)/2)}
	var merges []Entry
	for i := 0; i < len(node.Content); i += 2 {
		e, err := b.entry(node.Content[i+1], depth)
		if err != nil {
			return nil, err
		}
		keyNode := node.Content[i]
		e.Pos = b.pos(keyNode)
		if keyNode.Tag == "!!merge" {
			merges = append(merges, e)
			continue
		}
		if followAlias(keyNode).Kind != yaml.ScalarNode {
			return nil, Errorf(e.Pos, "a key cannot be a list or a mapping; quote text that starts with `{{`")
		}
		key, err := b.entry(keyNode, depth)
		if err != nil {
			return nil, err
		}
		e.Key, e.keySpelling = key.Value, key.valueSpelling
		if first, repeated := own.find(e.Key); repeated {
			return nil, Errorf(e.Pos, "the key %q is already on line %d; keep one of them", e.KeyText(), own.entries[first].Pos.Line)
		}
		own.SetEntry(e)
	}
	return applyMergeKeys(own, merges)
}

// applyMergeKeys puts the entries that `<<` brings in before the mapping's own. The merge is shallow:
// the mapping's own keys win, and then the earliest source.
func applyMergeKeys(own *Map, merges []Entry) (Value, error) {
	if len(merges) == 0 {
		return own, nil
	}
	merged := NewMap()
	for _, merge := range merges {
		for _, item := range merge.Items() {
			source, ok := item.Value.(*Map)
			if !ok {
				return nil, Errorf(merge.Pos, "`<<` takes a mapping or a list of mappings, not %s", item.Value.TypeName())
			}
			for _, e := range source.View() {
				_, overridden := own.find(e.Key)
				if _, taken := merged.find(e.Key); !taken && !overridden {
					merged.SetEntry(e)
				}
			}
		}
	}
	for _, e := range own.View() {
		merged.SetEntry(e)
	}
	return merged, nil
}
