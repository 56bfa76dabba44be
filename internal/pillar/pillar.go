// Package pillar compiles one minion's pillar from a tree of SLS files.
//
// The result is whole, or there is none. On a master, nothing that a minion merely claims about its
// name or role reaches a top file or a template, and an error's text holds no data from the tree.
// Any number of compiles may run at once with the same Source. Those that need much memory take turns.
package pillar

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/top"
	"github.com/natron-fleet/natron/value"
)

// timeLimit bounds all the renders of one compile together.
const timeLimit = 2 * time.Minute

// Source is a pillar tree, and the program that renders it.
type Source struct {
	// Files serves pillar_roots.
	Files execution.Files
	// Table is what templates can call. It also keeps the parsed files, so use one for every compile.
	Table *execution.Table
	// Options is the master's settings, or under Local the minion's.
	Options *value.Map
	// Log gets the cause of each failure that is withheld from the minion. It may be nil.
	Log *zap.Logger
	// Mine answers mine.get. If it is nil, the minion is the only one there is.
	Mine execution.Mine
	// TrustMinionGrains lets every reported grain but id count.
	TrustMinionGrains bool
	// Local is for a minion that reads a tree of its own. Its grains are trusted, and errors are told in full.
	Local bool
}

// Minion is whom a pillar is for. Any of the maps may be nil, and none is changed.
type Minion struct {
	ID string
	// Env is the pillarenv asked for. Empty means that of the options, or else every environment.
	Env string
	// Reported is the grains that the minion sent. Only core facts, such as os, are taken from it.
	Reported *value.Map
	// Enrolled is the grains that it had when it enrolled. Only host names are taken from it.
	Enrolled *value.Map
	// Assigned is the grains that an operator gave it.
	Assigned *value.Map
}

// options are the settings that shape a pillar.
type options struct {
	Env              string `salt:"pillarenv"`
	Strategy         string `salt:"pillar_source_merging_strategy"`
	MergeLists       bool   `salt:"pillar_merge_lists"`
	IncludesOverride bool   `salt:"pillar_includes_override_sls"`
	SafeErrors       bool   `salt:"pillar_safe_render_error"`
}

// Compile returns a minion's pillar, which shares nothing with any other.
func Compile(ctx context.Context, source Source, minion Minion) (*value.Map, error) {
	settings, err := readOptions(source.Options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errors.New("compiling the pillar took longer than the limit of 2 minutes"))
	defer cancel()
	ctx, end := execution.Lasting[value.Budget](source.Table).Share(ctx)
	defer end()
	c := &compiler{options: settings, who: identify(minion, source.TrustMinionGrains || source.Local)}
	c.Env = cmp.Or(minion.Env, c.Env)
	c.host = c.newHost(source)
	pillar, err := c.compile(ctx)
	if err == nil || source.Local || !c.SafeErrors {
		return pillar, err
	}
	return nil, c.withhold(err)
}

func readOptions(all *value.Map) (options, error) {
	for _, name := range []string{"ext_pillar", "decrypt_pillar", "pillar_opts"} {
		if setting, ok := all.Entry(name); ok && value.Truthy(setting.Value) {
			return options{}, value.Errorf(setting.Pos, "%s is not supported, and a pillar without it would be incomplete; move its data to pillar_roots and remove the setting", name)
		}
	}
	settings := options{Strategy: "smart", SafeErrors: true}
	if err := value.Decode(all, &settings); err != nil {
		return options{}, err
	}
	if !slices.Contains([]string{"smart", "recurse", "overwrite"}, settings.Strategy) {
		return options{}, value.Errorf(all.Pos("pillar_source_merging_strategy"), "pillar_source_merging_strategy %q is not supported; use recurse or overwrite", settings.Strategy)
	}
	return settings, nil
}

func (c *compiler) newHost(source Source) *execution.Host {
	seen, empty := c.who.watched(&c.read), value.NewMap()
	host := &execution.Host{
		ID: c.who.id, Options: source.Options, Files: source.Files, Table: source.Table, Render: render.Template, Mine: source.Mine,
		Grains:   func() *value.Map { return seen },
		Pillar:   func(context.Context) (*value.Map, error) { return empty, nil },
		PillarOf: func(context.Context, string) (*value.Map, error) { return empty, nil },
		Log:      cmp.Or(source.Log, zap.NewNop()), Env: cmp.Or(c.Env, "base"), Memo: new(execution.Memo),
	}
	if c.Env != "" {
		render.Opts(host).Set("pillarenv", value.String(c.Env))
	}
	return host
}

// withhold replaces an error with one that says only where it happened. Its cause may quote a key or a
// command's output that was meant for another minion, and its line may hold a password.
func (c *compiler) withhold(err error) error {
	var (
		claim   *ClaimError
		missing *missingError
		env     *top.UnknownEnvError
	)
	if errors.As(err, &claim) || errors.As(err, &missing) || errors.As(err, &env) {
		return err
	}
	var (
		pos     value.Pos
		inFile  *render.Error
		inValue *value.Error
	)
	if errors.As(err, &inFile) {
		cause, _, _ := strings.Cut(inFile.Message, "\n") // a nested render's source line may follow
		pos, err = inFile.Pos, value.Errorf(inFile.Pos, "%s", cause)
	} else if errors.As(err, &inValue) {
		pos = inValue.Pos
	}
	c.host.Log.Error("cannot compile a pillar", zap.String("minion", c.who.id), zap.Error(err))
	return value.Errorf(pos, "the pillar of %s failed to render; the master's log has the cause", c.who.id)
}
