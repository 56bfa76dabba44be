package file

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/cmd"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

// content is what a file should hold: a source, which is streamed, or else text.
type content struct {
	file *source.File
	text string
}

func (c content) read(ctx context.Context, use func(io.Reader) error) error {
	if c.file != nil {
		return c.file.Read(ctx, use)
	}
	return use(strings.NewReader(c.text))
}

func (c content) size() (size int64, known bool) {
	if c.file != nil {
		return c.file.Served.Size, c.file.Env != ""
	}
	return int64(len(c.text)), true
}

func (c content) isAt(ctx context.Context, path string, size int64) (bool, error) {
	if own, known := c.size(); known && own != size && !isKernelSize(size) {
		return false, nil
	}
	want := digest.OfBytes([]byte(c.text))
	if c.file != nil {
		var err error
		if want, err = c.file.Digest(ctx); err != nil {
			return false, err
		}
	}
	has, err := hashOf(path, want.Algorithm)
	return has == want, err
}

// isKernelSize knows the sizes that files in /proc and /sys claim, whatever they hold.
func isKernelSize(size int64) bool { return size == 0 || size == int64(os.Getpagesize()) }

func hashOf(path, algorithm string) (digest.Digest, error) {
	file, err := safefile.Open(path)
	if err != nil {
		return digest.Digest{}, err
	}
	defer file.Close()
	return digest.Of(algorithm, file)
}

// handling is the arguments that say how a whole file is written.
type handling struct {
	Makedirs    bool        `salt:"makedirs"`
	DirMode     string      `salt:"dir_mode"`
	Create      *bool       `salt:"create"`
	Replace     *bool       `salt:"replace"`
	ShowChanges *bool       `salt:"show_changes,show_diff"`
	Follow      *bool       `salt:"follow_symlinks"`
	Backup      value.Value `salt:"backup"`
	Checks      []string    `salt:"check_cmd"`
	CheckDir    string      `salt:"tmp_dir"`
	CheckSuffix string      `salt:"tmp_ext"`
}

// wholeFile brings one file to a given content, owner and mode.
type wholeFile struct {
	handling
	host *execution.Host
	path string
	want wanted
	// content is nil if any will do.
	content *content

	has   safefile.Info
	stale bool
}

// examine looks at what is there. It comes first, since a file that is left alone needs no source.
func (f *wholeFile) examine() (err error) {
	f.has, err = safefile.Stat(f.path, execution.UnlessOff(f.Follow))
	if f.has.IsDir() {
		return fmt.Errorf("specified target %s is a directory", f.path)
	}
	return err
}

func (f *wholeFile) needsContent() bool {
	if f.has.Exists() {
		return execution.UnlessOff(f.Replace)
	}
	return execution.UnlessOff(f.Create)
}

func (f *wholeFile) compare(ctx context.Context) error {
	switch {
	case !f.needsContent():
	case !f.has.Exists():
		f.stale = true
	case f.content != nil && f.has.IsLink():
		f.stale = true
	case f.content != nil:
		same, err := f.content.isAt(ctx, f.path, f.has.Size)
		f.stale = !same
		return err
	}
	return nil
}

func (f *wholeFile) converge(ctx context.Context) (execution.Outcome, error) {
	if err := f.compare(ctx); err != nil {
		return execution.Outcome{}, err
	}
	return f.apply(ctx)
}

// apply follows compare.
func (f *wholeFile) apply(ctx context.Context) (execution.Outcome, error) {
	if !f.has.Exists() && !f.stale {
		return unchanged("File %s is not present and is not set for creation", f.path)
	}
	changes := value.NewMap()
	if f.stale {
		if err := f.describe(ctx, changes); err != nil {
			return execution.Outcome{}, err
		}
	}
	if f.want.differences(f.has, changes); changes.Len() == 0 {
		return unchanged("File %s is in the correct state", f.path)
	}
	return change(f.host, changes, "The file "+f.path+" is set to be changed", "File "+f.path+" updated", func() error {
		if f.stale {
			return f.write(ctx)
		}
		return f.want.set(f.path, execution.UnlessOff(f.Follow))
	})
}

func (f *wholeFile) describe(ctx context.Context, changes *value.Map) error {
	switch {
	case !f.has.Exists() && f.host.Test:
		promise(f.host, f.path)
		changes.Set("newfile", value.String(f.path))
	case !f.has.Exists() && f.content == nil:
		changes.Set("new", value.String("file "+f.path+" created"))
	case !f.has.Exists():
		changes.Set("diff", value.String("New file"))
	default:
		text, err := f.diff(ctx)
		changes.Set("diff", value.String(text))
		return err
	}
	return nil
}

func (f *wholeFile) diff(ctx context.Context) (string, error) {
	switch {
	case f.has.IsLink():
		return "Replace symbolic link", nil
	case !execution.UnlessOff(f.ShowChanges):
		return hiddenDiff, nil
	case f.has.Size > maxDiffed || f.content.file != nil && f.content.file.Served.Size > maxDiffed:
		return largeDiff, nil
	}
	before, err := textfile.Read(f.path)
	if err != nil {
		return "", err
	}
	var after []byte
	err = f.content.read(ctx, func(content io.Reader) (err error) {
		after, err = io.ReadAll(io.LimitReader(content, maxDiffed+1))
		return err
	})
	return diff(before.Raw, string(after), true), err
}

func (f *wholeFile) write(ctx context.Context) error {
	if f.content == nil {
		f.content = &content{}
	}
	parents, err := f.want.forParents(f.DirMode)
	if err != nil {
		return err
	}
	if err := f.check(ctx); err != nil {
		return err
	}
	return f.content.read(ctx, func(content io.Reader) error {
		if err := ensureParent(f.path, f.Makedirs, parents.Attributes); err != nil {
			return err
		}
		if err := f.backUp(); err != nil {
			return err
		}
		return safefile.At(f.path, execution.UnlessOff(f.Follow), func(place *safefile.Place) error {
			return place.Write(content, safefile.Options{Attributes: f.want.Attributes})
		})
	})
}

// check runs check_cmd on a private copy of the new content.
func (f *wholeFile) check(ctx context.Context) error {
	if len(f.Checks) == 0 {
		return nil
	}
	draft, err := os.CreateTemp(f.CheckDir, "natron-check-*"+f.CheckSuffix)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := f.content.read(ctx, func(content io.Reader) error {
		_, err := io.Copy(draft, content)
		return err
	}); err != nil {
		return err
	}
	for _, line := range f.Checks {
		ran, err := cmd.Guard(ctx, f.host, strings.TrimSpace(line)+" "+shellescape.Quote(draft.Name()), value.NewMap())
		if err != nil {
			return fmt.Errorf("check_cmd: %w", err)
		} else if ran.Code != 0 {
			return fmt.Errorf("check_cmd execution failed\n%s", strings.TrimSpace(ran.Stdout))
		}
	}
	return nil
}

// backUp keeps the old version in the data folder, where only the minion's user can read it.
func (f *wholeFile) backUp() error {
	setting, _ := f.host.Options.Get("backup_mode")
	if f.Backup != nil && f.Backup != value.String("") {
		setting = f.Backup
	}
	if !f.has.IsFile() || setting == nil || !value.Truthy(setting) {
		return nil
	}
	old, err := safefile.Open(f.path)
	if err != nil {
		return err
	}
	defer old.Close()
	path := filepath.Join(f.host.DataDir, "file_backup", f.path) + time.Now().UTC().Format("_2006-01-02T15:04:05.000000Z")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return safefile.Write(path, old, safefile.Options{Attributes: safefile.Attributes{Mode: new(f.has.Mode & 0o600)}})
}
