package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

type pathParameter struct {
	Path string `salt:"path"`
}

func (p pathParameter) expanded() string { return expandHome(p.Path) }

// isKind makes a function that asks what is at a path.
func isKind(stat func(string) (fs.FileInfo, error), kind fs.FileMode) func(context.Context, *execution.Host, pathParameter) (value.Value, error) {
	return func(_ context.Context, _ *execution.Host, p pathParameter) (value.Value, error) {
		info, err := stat(p.expanded())
		return value.Bool(err == nil && info.Mode().Type() == kind), nil
	}
}

// dirname and basename follow Python, which takes a final slash to end in an empty name.
func dirname(_ context.Context, _ *execution.Host, p pathParameter) (value.Value, error) {
	head, _ := filepath.Split(p.Path)
	return value.String(cmp.Or(strings.TrimRight(head, "/"), head)), nil
}

func basename(_ context.Context, _ *execution.Host, p pathParameter) (value.Value, error) {
	_, tail := filepath.Split(p.Path)
	return value.String(tail), nil
}

func normpath(_ context.Context, _ *execution.Host, p pathParameter) (value.Value, error) {
	return value.String(filepath.Clean(p.Path)), nil
}

func join(_ context.Context, _ *execution.Host, p struct{ execution.Rest }) (value.Value, error) {
	var joined string
	for _, part := range p.Args {
		switch text := value.Text(part); {
		case joined == "" || strings.HasPrefix(text, "/"):
			joined = text
		default:
			joined = strings.TrimSuffix(joined, "/") + "/" + text
		}
	}
	return value.String(joined), nil
}

func readExisting(path string) (textfile.File, error) {
	file, err := textfile.Read(path)
	if err == nil && !file.Exists {
		err = fmt.Errorf("file not found: %s", path)
	}
	return file, err
}

func read(_ context.Context, _ *execution.Host, p struct {
	pathParameter
	Binary bool `salt:"binary"`
}) (value.Value, error) {
	file, err := readExisting(p.expanded())
	if p.Binary {
		return value.String(file.Raw), err
	}
	return value.String(file.Text), err
}

func readdir(_ context.Context, _ *execution.Host, p pathParameter) (value.Value, error) {
	entries, err := os.ReadDir(p.expanded())
	names := []string{".", ".."}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return value.Strings(names), err
}

func readlink(_ context.Context, _ *execution.Host, p struct {
	pathParameter
	Canonical bool `salt:"canonicalize"`
}) (value.Value, error) {
	target, err := os.Readlink(p.expanded())
	if err == nil && p.Canonical {
		target, err = filepath.EvalSymlinks(p.expanded())
	}
	return value.String(target), err
}

func describe(path string, follow bool) (*value.Map, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if target, err := os.Stat(path); follow && err == nil {
		info = target
	}
	raw, stats := info.Sys().(*syscall.Stat_t), value.NewMap()
	seconds := func(at syscall.Timespec) value.Value { return value.Float(float64(at.Nano()) / 1e9) }
	resolved, _ := filepath.EvalSymlinks(path)
	stats.Set("inode", value.Int(raw.Ino))
	stats.Set("uid", value.Int(raw.Uid))
	stats.Set("gid", value.Int(raw.Gid))
	stats.Set("group", value.String(safefile.GroupName(raw.Gid)))
	stats.Set("user", value.String(safefile.UserName(raw.Uid)))
	stats.Set("atime", seconds(raw.Atim))
	stats.Set("mtime", seconds(raw.Mtim))
	stats.Set("ctime", seconds(raw.Ctim))
	stats.Set("size", value.Int(raw.Size))
	stats.Set("mode", value.String(safefile.ModeOf(info.Mode()).String()))
	stats.Set("type", value.String(kindName(info.Mode())))
	stats.Set("target", value.String(cmp.Or(resolved, path)))
	return stats, nil
}

func kindName(mode fs.FileMode) string {
	return map[fs.FileMode]string{
		0: "file", fs.ModeDir: "dir", fs.ModeSymlink: "link", fs.ModeNamedPipe: "pipe", fs.ModeSocket: "socket",
		fs.ModeDevice: "block", fs.ModeDevice | fs.ModeCharDevice: "char",
	}[mode.Type()]
}

func stats(_ context.Context, _ *execution.Host, p struct {
	pathParameter
	HashType string `salt:"hash_type"`
	Follow   *bool  `salt:"follow_symlinks"`
}) (value.Value, error) {
	described, err := describe(p.expanded(), execution.UnlessOff(p.Follow))
	if err != nil || p.HashType == "" {
		return described, err
	}
	sum, err := hashOf(p.expanded(), p.HashType)
	described.Set("sum", value.String(sum.Hex))
	return described, err
}

type statParameters struct {
	pathParameter
	Follow *bool `salt:"follow_symlinks"`
}

// oneStat makes a function that returns one item of file.stats.
func oneStat(key string) func(context.Context, *execution.Host, statParameters) (value.Value, error) {
	return func(_ context.Context, _ *execution.Host, p statParameters) (value.Value, error) {
		described, err := describe(p.expanded(), execution.UnlessOff(p.Follow))
		found, _ := described.Get(key)
		return found, err
	}
}

func getHash(_ context.Context, _ *execution.Host, p struct {
	pathParameter
	Form      string `salt:"form"`
	ChunkSize int    `salt:"chunk_size"`
}) (value.Value, error) {
	sum, err := hashOf(p.expanded(), cmp.Or(p.Form, digest.Default))
	return value.String(sum.Hex), err
}

func checkHash(_ context.Context, _ *execution.Host, p struct {
	pathParameter
	Hash string `salt:"file_hash"`
}) (value.Value, error) {
	want, ok := digest.Parse(p.Hash)
	if !ok {
		return nil, errors.New("file_hash must be a whole hash, such as sha256=HEX")
	}
	has, err := hashOf(p.expanded(), want.Algorithm)
	return value.Bool(has == want), err
}

func sourceSum(ctx context.Context, host *execution.Host, p struct {
	Name string `salt:"file_name"`
	source.Spec
}) (value.Value, error) {
	found, err := p.Find(ctx, host)
	if err != nil {
		return nil, err
	}
	sum, err := found.Digest(ctx)
	return HashValue(sum), err
}

// HashValue returns a hash in the shape that Salt's functions give it.
func HashValue(sum digest.Digest) value.Value {
	described := oneChange("hsum", sum.Hex)
	described.Set("hash_type", value.String(sum.Algorithm))
	return described
}

type searchParameters struct {
	pathParameter
	Pattern       string      `salt:"pattern"`
	Flags         value.Value `salt:"flags"`
	BufferSize    value.Value `salt:"bufsize"`
	IgnoreMissing bool        `salt:"ignore_if_missing"`
	Multiline     bool        `salt:"multiline"`
}

func search(_ context.Context, _ *execution.Host, p searchParameters) (value.Value, error) {
	flags, err := regexFlags(p.Flags)
	if err != nil {
		return nil, err
	}
	if p.Multiline {
		flags |= pyregexp.Multiline
	}
	compiled, err := compile(p.Pattern, flags)
	if err != nil {
		return nil, err
	}
	load := readExisting
	if p.IgnoreMissing {
		load = textfile.Read
	}
	file, err := load(p.expanded())
	if err != nil || !file.Exists {
		return value.Bool(false), err
	}
	found, err := compiled.search(file.Text)
	return value.Bool(found), err
}

func containsRegex(ctx context.Context, host *execution.Host, p struct {
	pathParameter
	Regex string `salt:"regex"`
}) (value.Value, error) {
	return search(ctx, host, searchParameters{pathParameter: p.pathParameter, Pattern: p.Regex, IgnoreMissing: true})
}

func contains(_ context.Context, _ *execution.Host, p struct {
	pathParameter
	Text string `salt:"text"`
}) (value.Value, error) {
	file, err := textfile.Read(p.expanded())
	return value.Bool(file.Exists && strings.Contains(file.Text, strings.TrimSpace(p.Text))), err
}

func access(_ context.Context, _ *execution.Host, p struct {
	pathParameter
	Mode string `salt:"mode"`
}) (value.Value, error) {
	bits, ok := map[string]uint32{"f": 0, "r": 4, "w": 2, "x": 1}[p.Mode]
	if !ok {
		return nil, errors.New("mode must be f, r, w or x")
	}
	return value.Bool(syscall.Access(p.expanded(), bits) == nil), nil
}

// userToUID and groupToGID give empty text for a missing account, which templates test for.
func userToUID(_ context.Context, _ *execution.Host, p struct {
	Name string `salt:"user"`
}) (value.Value, error) {
	found, _ := safefile.Owner(p.Name, "")
	return numberOrBlank(found.UID), nil
}

func groupToGID(_ context.Context, _ *execution.Host, p struct {
	Name string `salt:"group"`
}) (value.Value, error) {
	found, _ := safefile.Owner("", p.Name)
	return numberOrBlank(found.GID), nil
}

func numberOrBlank(id *uint32) value.Value {
	if id == nil {
		return value.String("")
	}
	return value.Int(*id)
}

func grep(ctx context.Context, host *execution.Host, p struct {
	pathParameter
	Pattern string `salt:"pattern"`
	execution.Rest
}) (execution.Result, error) {
	paths, _ := filepath.Glob(p.Path)
	if p.Path == "" || p.Pattern == "" || p.Kwargs.Len() > 0 {
		return execution.Result{}, errors.New("needs a path and a pattern, and takes grep's options as further words")
	} else if paths == nil {
		// grep says what is wrong with it.
		paths = []string{p.Path}
	}
	words := []string{"grep"}
	for _, option := range p.Args {
		words = append(words, strings.TrimSpace(value.Text(option)))
	}
	words = append(append(words, "-e", p.Pattern, "--"), paths...)
	return host.Call(ctx, "cmd.run_all", value.Strings([]string{shellescape.QuoteCommand(words)}), nil)
}
