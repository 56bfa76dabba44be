package reaction

import (
	"cmp"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/guard"
	"github.com/natron-fleet/natron/value"
)

// Client says where a call runs.
type Client string

// Salt's clients.
const (
	Local  Client = "local"  // a job for minions
	Runner Client = "runner" // a runner function
	Wheel  Client = "wheel"  // a function on keys
	Caller Client = "caller" // a minion's function, on the master
)

func clientNamed(name string) (Client, bool) {
	if name == "cmd" {
		return Local, true
	}
	return Client(name), slices.Contains([]Client{Local, Runner, Wheel, Caller}, Client(name))
}

// Call is one reaction.
type Call struct {
	ID       string
	Pos      value.Pos
	Client   Client
	Function string
	Args     *value.List
	Kwargs   *value.Map
	// These belong to Local.
	Target, TargetType, Delimiter string
	// Warnings name the settings that have no effect.
	Warnings []string

	guard *guard.Guard
}

// generalSettings are no arguments of the function. Salt's reactor accepts requisites and ignores them.
func generalSettings() []string {
	return strings.Fields("arg args kwarg order trust_target require require_in watch watch_in onchanges onfail")
}

func (d declaration) call(strict bool) (Call, error) {
	client, known := clientNamed(d.client)
	if !known {
		return Call{}, value.Errorf(d.pos, "%s.%s is no reaction: start it with local., runner., wheel. or caller.", d.client, d.function)
	}
	call := Call{ID: d.id, Pos: d.pos, Client: client, Function: d.function, Args: value.NewList(), Kwargs: value.NewMap(), guard: d.guard}
	if client == Local {
		if err := d.readTarget(&call, strict); err != nil {
			return Call{}, err
		}
	}
	if args, ok := d.settings.Entry("args"); ok {
		return call, call.readArgs(args)
	}
	return call, d.readOldArguments(&call)
}

func (c *Call) readArgs(args value.Entry) error {
	items := args.Items()
	byPosition := c.Client == Caller && slices.ContainsFunc(items, func(item value.Entry) bool {
		_, isPair := item.Value.(*value.Map)
		return !isPair
	})
	for _, item := range items {
		if byPosition {
			c.Args.AppendEntry(item)
		} else if err := addPairs(c.Kwargs, item, "args"); err != nil {
			return err
		}
	}
	return nil
}

func (d declaration) readOldArguments(call *Call) error {
	for setting := range d.settings.All() {
		if (call.Client == Runner || call.Client == Wheel) && !slices.Contains(generalSettings(), setting.KeyText()) {
			call.Kwargs.SetEntry(setting)
		}
	}
	arg, _ := d.settings.Entry("arg")
	for _, item := range arg.Items() {
		call.Args.AppendEntry(item)
	}
	kwarg, _ := d.settings.Entry("kwarg")
	for _, item := range kwarg.Items() {
		if err := addPairs(call.Kwargs, item, "kwarg"); err != nil {
			return err
		}
	}
	return nil
}

func (d declaration) readTarget(call *Call, strict bool) (err error) {
	own := strings.Fields("tgt tgt_type expr_form delimiter name timeout ret")
	if call.Warnings, err = value.CheckNames(d.settings, append(generalSettings(), own...), strict); err != nil {
		return err
	}
	var given struct {
		Target    []string `salt:"tgt"`
		Type      string   `salt:"tgt_type"`
		OldType   string   `salt:"expr_form"`
		Delimiter string   `salt:"delimiter"`
		Returner  string   `salt:"ret"`
	}
	if err := value.Decode(d.settings, &given); err != nil {
		return err
	}
	if given.Returner != "" {
		return value.Errorf(d.settings.Pos("ret"), "returners are not supported; remove ret, and follow the events salt/job/*/ret/*")
	}
	usual, separator := "glob", ","
	if target, _ := d.settings.Get("tgt"); isList(target) {
		usual = "list"
	}
	if call.TargetType, call.Delimiter = cmp.Or(given.Type, given.OldType, usual), given.Delimiter; call.TargetType == "compound" {
		separator = " "
	}
	if call.Target = strings.Join(given.Target, separator); call.Target == "" {
		return value.Errorf(cmp.Or(d.settings.Pos("tgt"), d.pos), "%s.%s has no target: give it a tgt", d.client, d.function)
	}
	return nil
}

func isList(v value.Value) bool {
	_, ok := v.(*value.List)
	return ok
}

// JobArguments returns the arguments as Salt's minion reads them, which takes a positional NAME=VALUE
// for a keyword. Here only an = that the file's author wrote counts.
func (c Call) JobArguments() (args *value.List, kwargs *value.Map) {
	args, kwargs = value.NewList(), value.NewMap()
	for _, arg := range c.Args.Entries() {
		text, _ := arg.Value.(value.String)
		if keyword, ok := c.guard.Keyword(string(text)); ok {
			kwargs.SetEntry(keyword)
		} else {
			args.AppendEntry(arg)
		}
	}
	kwargs.Update(c.Kwargs, false)
	return args, kwargs
}
