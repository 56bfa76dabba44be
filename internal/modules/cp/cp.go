// Package cp copies and lists what the file server holds.
package cp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/file"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("cp.get_file", "Copies a file to the minion.", getFile),
		execution.Define("cp.get_template", "Renders a template into a file.", getTemplate),
		execution.Define("cp.get_dir", "Copies a folder of the file server into a folder on the minion.", getDir),
		execution.Define("cp.get_url", "Downloads a URL to a file, or with dest=None returns its content.", getURL),
		execution.DefineWithCode("cp.get_file_str", "Returns a file's content, or False if there is none.", probe(content)),
		execution.DefineWithCode("cp.cache_file", "Returns the path of a local copy, or False if there is no such file.", probe(cached)),
		execution.DefineWithCode("cp.hash_file", "Returns a file's hash, or False if there is no such file.", probe(hash)),
		execution.Define("cp.list_master", "Lists the files of an environment.", listing(false)),
		execution.Define("cp.list_master_dirs", "Lists the folders of an environment.", listing(true)),
		execution.Define("cp.list_states", "Lists the SLS names of an environment.", listStates),
	}}
}

type location struct {
	Path string `salt:"path"`
	Dest string `salt:"dest"`
}

func locate(ctx context.Context, host *execution.Host, address, env, hash string, verifySSL *bool) (*source.File, error) {
	return source.Spec{Source: value.String(address), Env: env, Hash: hash, SkipVerify: hash == "", VerifySSL: verifySSL}.Find(ctx, host)
}

// render treats both paths as templates.
func (l *location) render(ctx context.Context, host *execution.Host, engine string) (err error) {
	for _, text := range []*string{&l.Path, &l.Dest} {
		if *text, err = (source.Template{Engine: engine}).RenderText(ctx, host, "a path", *text, nil); err != nil {
			return err
		}
	}
	return nil
}

// save writes to dest, or into it if it is a folder, and returns the path.
func (l location) save(content io.Reader, makedirs bool) (value.Value, error) {
	if !filepath.IsAbs(l.Dest) {
		return nil, errors.New("dest must be an absolute path")
	}
	if info, err := os.Stat(l.Dest); err == nil && info.IsDir() || strings.HasSuffix(l.Dest, "/") {
		address, _, _ := strings.Cut(l.Path, "?")
		l.Dest = filepath.Join(l.Dest, path.Base(address))
	}
	if makedirs {
		if err := safefile.MakeFolders(filepath.Dir(l.Dest), safefile.Attributes{}); err != nil {
			return nil, err
		}
	}
	return value.String(l.Dest), safefile.Write(l.Dest, content, safefile.Options{})
}

func (l location) copy(ctx context.Context, found *source.File, makedirs bool) (saved value.Value, err error) {
	err = found.Read(ctx, func(content io.Reader) error {
		saved, err = l.save(content, makedirs)
		return err
	})
	return saved, err
}

func getFile(ctx context.Context, host *execution.Host, p struct {
	location
	Env      string      `salt:"saltenv"`
	Makedirs bool        `salt:"makedirs"`
	Template string      `salt:"template"`
	Gzip     value.Value `salt:"gzip"`
}) (value.Value, error) {
	if err := p.render(ctx, host, p.Template); err != nil {
		return nil, err
	}
	found, err := locate(ctx, host, p.Path, p.Env, "", nil)
	if err != nil {
		return nil, err
	}
	return p.copy(ctx, found, p.Makedirs)
}

func getTemplate(ctx context.Context, host *execution.Host, p struct {
	location
	Template string `salt:"template"`
	Env      string `salt:"saltenv"`
	Makedirs bool   `salt:"makedirs"`
	execution.Rest
}) (value.Value, error) {
	found, err := locate(ctx, host, p.Path, p.Env, "", nil)
	if err != nil {
		return nil, err
	}
	extra, _ := p.Kwargs.Get("context")
	context, _ := extra.(*value.Map)
	text, err := source.Template{Engine: cmp.Or(p.Template, "jinja"), Defaults: p.Kwargs, Context: context}.Render(ctx, found, nil)
	if err != nil {
		return nil, err
	}
	return p.save(strings.NewReader(text), p.Makedirs)
}

func getURL(ctx context.Context, host *execution.Host, p struct {
	Path     string      `salt:"path"`
	Dest     value.Entry `salt:"dest"`
	Env      string      `salt:"saltenv"`
	Makedirs bool        `salt:"makedirs"`
	Hash     string      `salt:"source_hash"`
}) (value.Value, error) {
	found, err := locate(ctx, host, p.Path, p.Env, p.Hash, nil)
	switch {
	case err != nil:
		return nil, err
	case p.Dest.Value == value.None{}:
		return content(ctx, found)
	case p.Dest.Value == nil || p.Dest.Value == value.String(""):
		return cached(ctx, found)
	}
	return location{p.Path, value.Text(p.Dest.Value)}.copy(ctx, found, p.Makedirs)
}

func getDir(ctx context.Context, host *execution.Host, p struct {
	location
	Env      string      `salt:"saltenv"`
	Template string      `salt:"template"`
	Gzip     value.Value `salt:"gzip"`
}) (value.Value, error) {
	if err := p.render(ctx, host, p.Template); err != nil {
		return nil, err
	}
	env, folder, ok := source.ParseSalt(host, p.Path, p.Env)
	if !ok || !filepath.IsAbs(p.Dest) {
		return nil, errors.New("needs a salt:// folder and an absolute dest")
	}
	entries, err := host.Files.List(ctx, env, folder)
	if err != nil {
		return nil, err
	} else if len(entries) == 0 {
		return nil, fmt.Errorf("%s is empty or missing in saltenv '%s'", p.Path, env)
	}
	target := func(entry execution.File) string {
		return filepath.Join(p.Dest, strings.TrimPrefix(entry.Path, path.Dir(folder)+"/"))
	}
	var files []*source.File
	for _, entry := range entries {
		if !entry.Mode.IsDir() {
			files = append(files, source.Served(host, env, entry))
		} else if err := safefile.MakeFolders(target(entry), safefile.Attributes{}); err != nil {
			return nil, err
		}
	}
	if err := source.Fetch(ctx, files); err != nil {
		return nil, err
	}
	written := value.NewList()
	for _, found := range files {
		saved, err := location{found.URL, target(found.Served)}.copy(ctx, found, true)
		if err != nil {
			return nil, err
		}
		written.Items = append(written.Items, saved)
	}
	return written, nil
}

type probeParameters struct {
	Path      string `salt:"path"`
	Env       string `salt:"saltenv"`
	Hash      string `salt:"source_hash"`
	VerifySSL *bool  `salt:"verify_ssl"`
	UseETag   bool   `salt:"use_etag"`
}

// probe makes a function that answers False for a missing file, since templates test for that.
func probe(answer func(context.Context, *source.File) (value.Value, error)) func(context.Context, *execution.Host, probeParameters) (execution.Result, error) {
	return func(ctx context.Context, host *execution.Host, p probeParameters) (result execution.Result, err error) {
		found, err := locate(ctx, host, p.Path, p.Env, p.Hash, p.VerifySSL)
		if err == nil {
			result.Value, err = answer(ctx, found)
		}
		if _, missing := errors.AsType[*source.Missing](err); missing {
			return execution.Result{Value: value.Bool(false), Retcode: 1}, nil
		}
		return result, err
	}
}

func content(ctx context.Context, found *source.File) (value.Value, error) {
	text, err := found.Text(ctx)
	return value.String(text), err
}

func cached(ctx context.Context, found *source.File) (value.Value, error) {
	local, err := found.Path(ctx)
	return value.String(local), err
}

func hash(ctx context.Context, found *source.File) (value.Value, error) {
	sum, err := found.Digest(ctx)
	return file.HashValue(sum), err
}

type listParameters struct {
	Env    string `salt:"saltenv"`
	Prefix string `salt:"prefix"`
}

func (p listParameters) paths(ctx context.Context, host *execution.Host, folders bool) ([]string, error) {
	prefix := strings.Trim(p.Prefix, "/")
	entries, err := host.Files.List(ctx, cmp.Or(p.Env, host.Env, "base"), path.Dir(prefix))
	var paths []string
	for _, entry := range entries {
		if entry.Mode.IsDir() == folders && strings.HasPrefix(entry.Path, prefix) {
			paths = append(paths, entry.Path)
		}
	}
	return paths, err
}

func listing(folders bool) func(context.Context, *execution.Host, listParameters) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, p listParameters) (value.Value, error) {
		paths, err := p.paths(ctx, host, folders)
		return value.Strings(paths), err
	}
}

func listStates(ctx context.Context, host *execution.Host, p listParameters) (value.Value, error) {
	paths, err := p.paths(ctx, host, false)
	var names []string
	for _, listed := range paths {
		if name, ok := strings.CutSuffix(listed, ".sls"); ok {
			names = append(names, strings.ReplaceAll(strings.TrimSuffix(name, "/init"), "/", "."))
		}
	}
	slices.Sort(names)
	return value.Strings(slices.Compact(names)), err
}
