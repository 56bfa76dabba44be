package mine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Setting is the key of the configuration and of the pillar that lists a minion's mine functions.
const Setting = "mine_functions"

// timeLimit keeps one function from holding up the others for good.
const timeLimit = 2 * time.Minute

// Functions is what a minion puts in the mine.
type Functions struct {
	// Definitions has each name's definition, as it was written.
	Definitions *value.Map
	// Configured says that they come from mine_functions. Whole says that they are all of those, so
	// that the data of any others is stale.
	Configured, Whole bool
}

// Configured lays the mine_functions of a minion's options over those of its pillar, which is nil
// if it could not be read.
func Configured(options, pillar *value.Map) (Functions, error) {
	functions := Functions{Definitions: value.NewMap(), Configured: true, Whole: pillar != nil}
	for _, source := range []*value.Map{pillar, options} {
		setting, _ := source.Entry(Setting)
		if err := functions.add(setting); err != nil {
			return Functions{}, err
		}
	}
	return functions, nil
}

// add takes a mapping of definitions, or a list of those and of bare names.
func (f Functions) add(setting value.Entry) error {
	for _, item := range setting.Items() {
		if definitions, ok := item.Value.(*value.Map); ok {
			for _, definition := range definitions.View() {
				f.Definitions.SetEntry(definition)
			}
		} else if name, ok := item.Value.(value.String); ok && strings.Contains(string(name), ".") {
			f.Definitions.SetEntry(value.Entry{Key: name, Value: value.NewList(), Pos: item.Pos})
		} else {
			return value.Errorf(item.Pos, "%s must be a mapping, as in `network.ip_addrs: []`", Setting)
		}
	}
	return nil
}

// Update runs the functions and stores their results. One that fails keeps its old data and does
// not hold up the others. With only, all other data goes.
func (f Functions) Update(ctx context.Context, host *execution.Host, only bool) error {
	change := &pb.MineChange{Clear: only, ClearConfigured: f.Whole}
	var failures []error
	for _, written := range f.Definitions.View() {
		defined, err := read(written)
		if err != nil {
			// Who may read its old data is no longer known.
			change.Delete = append(change.Delete, defined.name)
		} else {
			item := &pb.MineItem{Name: defined.name, AllowTarget: defined.readers, AllowTargetType: defined.readersType, Configured: f.Configured}
			if item.Value, err = defined.encodedResult(ctx, host); err == nil || f.Configured {
				change.Put = append(change.Put, item)
			}
		}
		if err != nil {
			failures = append(failures, value.Errorf(written.Pos, "the mine function %s: %v", defined.name, err))
		}
	}
	return errors.Join(append(failures, store(ctx, host, change))...)
}

// store does nothing without a master, where mine.get runs the functions itself.
func store(ctx context.Context, host *execution.Host, change *pb.MineChange) error {
	if host.Mine == nil {
		return nil
	}
	_, err := host.Mine(ctx, &pb.MineRequest{Kind: &pb.MineRequest_Change{Change: change}})
	return err
}

// definition is one mine function.
type definition struct {
	name, function       string
	args                 *value.List
	kwargs               *value.Map
	readers, readersType string
}

// read takes a definition in any of Salt's forms: a list of arguments, a mapping of them, or a list
// of both. With mine_function among them, the definition's name is an alias.
func read(written value.Entry) (definition, error) {
	d := definition{name: written.KeyText(), args: value.NewList(), kwargs: value.NewMap()}
	items := written.Items()
	if _, scalar := written.Text(); scalar && !value.Truthy(written.Value) || written.Value == value.Bool(true) {
		items = nil
	}
	for _, item := range items {
		if named, ok := item.Value.(*value.Map); ok {
			d.kwargs = value.Merge(d.kwargs, named)
		} else {
			d.args.AppendEntry(item)
		}
	}
	own := struct {
		Function    string   `salt:"mine_function"`
		Readers     []string `salt:"allow_tgt"`
		ReadersType string   `salt:"allow_tgt_type"`
	}{Function: d.name}
	if err := value.Decode(d.kwargs, &own); err != nil {
		return d, err
	}
	_, restricted := d.kwargs.Get("allow_tgt")
	for _, name := range value.Names(own) {
		d.kwargs.Delete(name)
	}
	for _, argument := range d.kwargs.View() {
		// A function that takes any argument would swallow a misspelt allow_tgt.
		if meant, near := value.Suggest(argument.KeyText(), value.Names(own)); near {
			return d, fmt.Errorf("it has no argument %q; did you mean %q?", argument.KeyText(), meant)
		}
	}
	d.function = own.Function
	d.readers, d.readersType = joinTarget(own.Readers, own.ReadersType)
	if restricted && strings.TrimSpace(d.readers) == "" {
		return d, errors.New("its allow_tgt is empty; name the minions that may read it, or remove allow_tgt to let all")
	}
	if module, _, _ := strings.Cut(d.function, "."); module == "mine" || module == "saltutil" {
		return d, fmt.Errorf("%s cannot fill the mine", d.function)
	}
	return d, nil
}

// joinTarget writes a target that may have been given as a list.
func joinTarget(words []string, kind string) (text, targetType string) {
	if kind == "" && len(words) > 1 || kind == "list" {
		return strings.Join(words, ","), "list"
	}
	return strings.Join(words, " "), kind
}

// result counts a function's return code for nothing, as in Salt: False from service.status is data too.
func (d definition) result(ctx context.Context, host *execution.Host) (value.Value, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errors.New("it took longer than the limit of 2 minutes"))
	defer cancel()
	result, err := host.Call(ctx, d.function, d.args, d.kwargs)
	return result.Value, cmp.Or(context.Cause(ctx), err)
}

func (d definition) encodedResult(ctx context.Context, host *execution.Host) ([]byte, error) {
	result, err := d.result(ctx, host)
	if err != nil {
		return nil, err
	}
	// None encodes to no bytes, which must not be taken for no value.
	return proto.MarshalOptions{}.MarshalAppend([]byte{}, value.ToProto(result))
}
