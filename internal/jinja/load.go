package jinja

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// file is a template that a render has loaded.
type file struct {
	*syntax.Template
	name   string
	label  *string // the name again, which Lines can keep without keeping the render alive
	module *module // the result of importing it without context, once that has happened
}

func newFile(name string) *file { return &file{Template: &syntax.Template{}, name: name, label: &name} }

// location holds Salt's variables tplfile, tpldir and tpldot.
type location struct{ file, dir, dot value.Value }

func locate(name string) location {
	dir := path.Dir(name)
	dot := strings.ReplaceAll(dir, "/", ".")
	if dir == "." {
		dot = ""
	}
	return location{value.String(name), value.String(dir), value.String(dot)}
}

func (l location) overriddenBy(vars *value.Map) location {
	given := func(name string, otherwise value.Value) value.Value {
		if v, _ := vars.Get(name); python.IsText(v) {
			return v
		}
		return otherwise
	}
	return location{given("tplfile", l.file), given("tpldir", l.dir), given("tpldot", l.dot)}
}

// scope returns an outermost scope.
func (l location) scope() *scope {
	s := (*scope)(nil).child()
	s.set("tplfile", l.file)
	s.set("tpldir", l.dir)
	s.set("tpldot", l.dot)
	return s
}

// parse fills in the current file.
func (r *renderer) parse(text string) {
	template, problem := r.env.Cache.parse(text, r.env.Options)
	if problem == nil {
		r.file.Template = template
		r.Pin(template.Size)
		return
	}
	if r.line = problem.Line; r.line > 0 {
		r.file.Source = plaintext.Normalize(text)
	}
	if problem.TooLarge {
		panic(python.Fail(Limit, "%s", problem.Message))
	}
	panic(python.Fail(Syntax, "%s", problem.Message))
}

// load finds the template that node names, or the first that exists of several. If there is none it
// fails, or returns nil if the template is optional.
func (r *renderer) load(node syntax.Node, action string, optional bool) *file {
	line, named := r.line, r.eval(node)
	r.line = line
	choices := []value.Value{named}
	if !python.IsText(named) && python.IsIterable(named) {
		choices = r.Items(named)
	}
	var tried []string
	for _, choice := range choices {
		name, ok := python.AsText(choice)
		if !ok {
			panic(python.Mismatch("the name of a template", "text", choice))
		}
		if found := r.resolve(name, action); found != nil {
			return found
		}
		tried = append(tried, fmt.Sprintf("%.200q", name))
	}
	if optional {
		return nil
	}
	message := fmt.Sprintf("there is no template %s; a name counts from the top of the tree, unless it starts with ./ or ../", strings.Join(tried, " or "))
	panic(&python.Failure{Kind: NotFound, Message: message, Cause: fs.ErrNotExist})
}

// resolve follows Salt, which takes a relative name from the folder of whichever template it loaded
// last. Where that finds nothing, the folder of the template that holds the tag is tried.
func (r *renderer) resolve(name, action string) *file {
	if !strings.HasPrefix(name, "./") && !strings.HasPrefix(name, "../") {
		return r.open(name, action, locate(name))
	}
	stays := r.latest
	stays.file = value.String(name)
	if found := r.open(path.Join(value.Text(stays.dir), name), action, stays); found != nil {
		return found
	}
	beside := path.Join(path.Dir(r.file.name), name)
	return r.open(beside, action, locate(beside))
}

// open returns nil if there is no such template. The first time that it reads one, at becomes the latest location.
func (r *renderer) open(name, action string, at location) *file {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if known, asked := r.files[name]; asked || r.env.Loader == nil || name == "." || !fs.ValidPath(name) {
		return known
	}
	if r.files == nil {
		r.files = map[string]*file{}
	}
	r.Pin(int64(len(name)) + python.EntrySize)
	text, err := r.env.Loader(r.Context, name)
	if r.files[name] = nil; errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	checkCallback(&r.Runtime, "cannot read "+name, err)
	loaded := newFile(name)
	r.within(action, frame{file: loaded, scope: r.scope}, func() { r.parse(text) })
	r.files[name], r.latest = loaded, at
	return loaded
}
