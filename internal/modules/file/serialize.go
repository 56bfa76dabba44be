package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

type serializeParameters struct {
	Name string `salt:"name"`
	owner
	handling
	Mode       string       `salt:"mode"`
	Encoding   string       `salt:"encoding"`
	Dataset    value.Value  `salt:"dataset"`
	FromPillar string       `salt:"dataset_pillar"`
	Serializer string       `salt:"serializer,formatter"`
	Options    []*value.Map `salt:"serializer_opts"`
	Merge      bool         `salt:"merge_if_exists"`
}

func serialize(ctx context.Context, host *execution.Host, p serializeParameters) (execution.Outcome, error) {
	p.Serializer = strings.ToLower(cmp.Or(p.Serializer, "yaml"))
	if p.Serializer != "json" && p.Serializer != "yaml" {
		return execution.Outcome{}, fmt.Errorf("the %s serializer is not supported; use json, yaml, or file.managed with a template", p.Serializer)
	}
	f, err := newWholeFile(host, p.Name, p.owner, p.Mode, p.handling)
	if err = cmp.Or(err, checkEncoding(p.Encoding)); err != nil {
		return execution.Outcome{}, err
	}
	data, err := p.data(ctx, host)
	if err != nil {
		return execution.Outcome{}, err
	}
	if p.Merge && f.has.Exists() {
		var same bool
		if data, same, err = p.mergeInto(f.path, data); err != nil {
			return execution.Outcome{}, err
		} else if same {
			return f.converge(ctx)
		}
	}
	text, err := p.encode(data)
	if err != nil {
		return execution.Outcome{}, err
	}
	f.content = &content{text: text}
	return f.converge(ctx)
}

func (p serializeParameters) data(ctx context.Context, host *execution.Host) (value.Value, error) {
	if (p.Dataset == nil) == (p.FromPillar == "") {
		return nil, errors.New("needs one of 'dataset' and 'dataset_pillar'")
	} else if p.Dataset != nil {
		return p.Dataset, nil
	}
	pillar, err := host.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	return require("Pillar", pillar, p.FromPillar, ":")
}

// mergeInto lays data over what a file holds, and reports whether the file says it all already.
func (p serializeParameters) mergeInto(path string, data value.Value) (merged value.Value, same bool, err error) {
	file, err := textfile.Read(path)
	if err != nil || strings.TrimSpace(file.Text) == "" {
		return data, false, err
	}
	var existing value.Value
	if p.Serializer == "json" {
		existing, err = value.ParseJSON([]byte(file.Text))
	} else {
		existing, err = value.ParseYAML(path, []byte(file.Text))
	}
	if err != nil {
		return nil, false, fmt.Errorf("failed to deserialize existing data: %w", err)
	} else if existing == (value.None{}) {
		return data, false, nil
	}
	lower, lowerIsMap := existing.(*value.Map)
	upper, upperIsMap := data.(*value.Map)
	if !lowerIsMap || !upperIsMap {
		return nil, false, errors.New("merge_if_exists needs a mapping both in the file and in the dataset")
	}
	merged = value.Merge(lower, upper)
	return merged, value.Equal(merged, existing), nil
}

func (p serializeParameters) encode(data value.Value) (string, error) {
	layout := struct {
		Indent int  `salt:"indent"`
		Sort   bool `salt:"sort_keys"`
		Flow   bool `salt:"default_flow_style"`
		Start  bool `salt:"explicit_start"`
		ASCII  bool `salt:"ensure_ascii"`
	}{Indent: 2, Sort: true, ASCII: p.Encoding == ""}
	for _, options := range p.Options {
		if unknown, err := value.CheckNames(options, value.Names(layout), true); err != nil || len(unknown) > 0 {
			return "", fmt.Errorf("serializer_opts takes only %s", strings.Join(value.Names(layout), ", "))
		}
		if err := value.Decode(options, &layout); err != nil {
			return "", err
		}
	}
	if layout.Sort {
		data = value.SortKeys(data)
	}
	if p.Serializer == "json" {
		text := string(value.EncodeJSON(data, min(layout.Indent, 64))) + "\n"
		if layout.ASCII {
			text = escapeNonASCII(text)
		}
		return text, nil
	}
	text := withNewline(string(value.YAMLStyle{Indent: layout.Indent, Flow: layout.Flow}.Encode(data)))
	if layout.Start {
		text = "---\n" + text
	}
	return text, nil
}

func escapeNonASCII(json string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(json)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return string(escaped)
}
