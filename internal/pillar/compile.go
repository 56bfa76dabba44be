package pillar

import (
	"context"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/top"
	"github.com/natron-fleet/natron/value"
)

const maxIncludeDepth = 200

// compiler is one compile.
type compiler struct {
	options
	who  identity
	host *execution.Host
	read readings

	environments []string
	// rendered holds the data of each SLS of the current environment, without that of its includes.
	rendered  map[string]*value.Map
	including []string
}

// missingError says that an SLS does not exist.
type missingError struct{ top.SLS }

func (e *missingError) Error() string {
	return value.Errorf(e.Pos, "the pillar SLS %q is not in the environment %s; add it to pillar_roots or correct the name", e.Name, e.Env).Error()
}

func (c *compiler) compile(ctx context.Context) (*value.Map, error) {
	rules, err := top.PillarRules(ctx, c.host, c.Env)
	if err = c.blameClaims("top.sls", err); err != nil {
		return nil, err
	}
	selected, err := top.Select(rules, c.who.matches)
	if err != nil {
		return nil, err
	}
	if c.environments, err = c.host.Files.Environments(ctx); err != nil {
		return nil, err
	}
	pillar := value.NewMap()
	for _, env := range selected {
		c.rendered = map[string]*value.Map{}
		for _, sls := range env.SLS {
			found, err := c.find(ctx, sls)
			if err != nil {
				return nil, err
			}
			for _, file := range found {
				data, err := c.load(ctx, env.Name, file, nil)
				if err != nil {
					return nil, err
				}
				c.merge(pillar, data)
			}
		}
	}
	return pillar, nil
}

// blameClaims puts a claim that a template asked for before any error, since it is the likely cause.
func (c *compiler) blameClaims(file string, err error) error {
	claims := c.read.asked
	if len(claims) == 0 && err == nil {
		claims = c.read.passed
	}
	if len(claims) > 0 {
		return &ClaimError{Minion: c.who.id, Grains: claims, Pos: value.Pos{File: file}}
	}
	return err
}

// find returns the files that a name means, or else the first of its fallbacks that means any.
func (c *compiler) find(ctx context.Context, sls top.SLS, fallbacks ...string) ([]render.Found, error) {
	if slices.Contains(c.environments, sls.Env) {
		for _, name := range append([]string{sls.Name}, fallbacks...) {
			if found, err := render.FindSLS(ctx, c.host.Files, sls.Env, name); err != nil || len(found) > 0 {
				return found, err
			}
		}
	}
	if sls.IgnoreMissing {
		return nil, nil
	}
	return nil, &missingError{sls}
}

func (c *compiler) merge(into, data *value.Map) {
	if c.Strategy != "overwrite" {
		into.Update(data, c.MergeLists)
		return
	}
	for _, e := range data.Clone().View() {
		into.SetEntry(e)
	}
}

// load renders an SLS and merges it with its includes. The caller must not change the result.
func (c *compiler) load(ctx context.Context, env string, file render.Found, defaults *value.Map) (*value.Map, error) {
	rendered, err := render.SLS(ctx, c.host, env, file.Path, defaults.Clone())
	if err = c.blameClaims(file.Path, err); err != nil {
		return nil, err
	}
	own, ok := rendered.(*value.Map)
	if !ok && value.Truthy(rendered) {
		return nil, value.Errorf(value.Pos{File: file.Path}, "a pillar SLS must be a mapping; this one is %s", rendered.TypeName())
	}
	c.rendered[file.Name] = own
	includes, ok := own.Entry("include")
	if !ok {
		return own, nil
	}
	own.Delete("include")
	if len(c.including) >= maxIncludeDepth {
		return nil, value.Errorf(includes.Pos, "includes are nested deeper than the limit of %d levels", maxIncludeDepth)
	}
	c.including = append(c.including, file.Name)
	defer func() { c.including = c.including[:len(c.including)-1] }()
	var layers []*value.Map
	for _, item := range includes.Items() {
		included, err := c.include(ctx, env, file, item, defaults)
		if err != nil {
			return nil, err
		}
		layers = append(layers, included...)
	}
	if c.IncludesOverride {
		layers = slices.Insert(layers, 0, own)
	} else {
		layers = append(layers, own)
	}
	whole := value.NewMap()
	for _, layer := range layers {
		c.merge(whole, layer)
	}
	return whole, nil
}

// inclusion is an item of an include list: NAME, or NAME: {defaults: VARIABLES, key: PATH}.
type inclusion struct {
	name     string
	Defaults *value.Map `salt:"defaults"`
	Key      string     `salt:"key"`
}

func readInclusion(item value.Entry) (inclusion, error) {
	if name, ok := item.Text(); ok {
		return inclusion{name: name}, nil
	}
	if pair, _ := item.Value.(*value.Map); pair.Len() == 1 {
		e := pair.Entries()[0]
		if settings, ok := e.Value.(*value.Map); ok || e.Value == (value.None{}) {
			in := inclusion{name: e.KeyText(), Defaults: value.NewMap()}
			if _, err := value.CheckNames(settings, value.Names(in), true); err != nil {
				return in, err
			}
			err := value.Decode(settings, &in)
			return in, err
		}
	}
	return inclusion{}, value.Errorf(item.Pos, "an include must be an SLS name, or one with `defaults` and `key` indented under it")
}

// include returns the data of the files that one item names. As in Salt, a file that was rendered
// before gives only its own data again. Unlike in Salt, one with defaults of its own is rendered anew.
func (c *compiler) include(ctx context.Context, env string, from render.Found, item value.Entry, defaults *value.Map) ([]*value.Map, error) {
	in, err := readInclusion(item)
	if err != nil {
		return nil, err
	}
	if in.Defaults != nil {
		defaults = in.Defaults
	}
	// Salt also looks for a relative name at the top of the tree.
	found, err := c.find(ctx, top.SLS{Env: env, Name: resolve(in.name, from), Pos: item.Pos}, strings.TrimLeft(in.name, "."))
	if err != nil {
		return nil, err
	}
	var layers []*value.Map
	for _, file := range found {
		data, seen := c.rendered[file.Name]
		if !seen || in.Defaults.Len() > 0 && !slices.Contains(c.including, file.Name) {
			if data, err = c.load(ctx, env, file, defaults); err != nil {
				return nil, err
			}
		}
		layers = append(layers, nest(in.Key, data))
	}
	return layers, nil
}

// resolve makes a name that starts with dots absolute. One dot is the including file's folder.
func resolve(name string, from render.Found) string {
	rest := strings.TrimLeft(name, ".")
	dots := len(name) - len(rest)
	if dots == 0 {
		return name
	}
	folders := strings.Split(from.Path, "/")
	return strings.Join(append(folders[:max(len(folders)-dots, 0)], rest), ".")
}

func nest(key string, data *value.Map) *value.Map {
	if key == "" || data.Len() == 0 {
		return data
	}
	for _, step := range slices.Backward(strings.Split(key, ":")) {
		outer := value.NewMap()
		outer.Set(step, data)
		data = outer
	}
	return data
}
