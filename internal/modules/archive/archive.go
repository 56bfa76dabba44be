// Package archive extracts tar and zip archives.
//
// The whole archive is read once before anything is written, and no member lands outside the target.
// Its list of members is cached, so a run with nothing to do neither downloads nor unpacks it.
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/diskcache"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/file"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's states.
func Module() execution.Module {
	return execution.Module{States: []*execution.State{
		execution.DefineState("archive.extracted", "Extracts a tar or zip archive unless its files are there.", extracted).
			Ignoring("list_options use_cmd_unzip use_etag keep_source keep").Refusing("password"),
	}}
}

type parameters struct {
	Name string `salt:"name"`
	source.Spec
	OnNewHash       bool        `salt:"source_hash_update"`
	TrustHash       bool        `salt:"skip_files_list_verify"`
	Options         string      `salt:"options,tar_options"`
	Force           bool        `salt:"force"`
	Overwrite       bool        `salt:"overwrite"`
	Clean           bool        `salt:"clean"`
	CleanParent     bool        `salt:"clean_parent"`
	User            string      `salt:"user"`
	Group           string      `salt:"group"`
	IfMissing       string      `salt:"if_missing"`
	Trim            value.Value `salt:"trim_output"`
	KeepModes       *bool       `salt:"extract_perms"`
	EnforceToplevel *bool       `salt:"enforce_toplevel"`
	OwnershipOn     string      `salt:"enforce_ownership_on"`
	Format          string      `salt:"archive_format"`
}

// extraction is one run of the state.
type extraction struct {
	parameters
	host    *execution.Host
	archive *source.File
	hash    digest.Digest
	reader  reader
	// members has each one's kind and then its name.
	members []string
	changes *value.Map
}

func extracted(ctx context.Context, host *execution.Host, p parameters) (_ execution.Outcome, err error) {
	x := &extraction{parameters: p, host: host, changes: value.NewMap(), reader: reader{scratch: filepath.Join(host.DataDir, "archives")}}
	defer x.reader.close()
	if err := x.validate(); err != nil {
		return execution.Outcome{}, err
	}
	if _, err := os.Stat(p.IfMissing); err == nil {
		return execution.Outcome{Comment: "Path " + p.IfMissing + " exists"}, nil
	}
	x.archive, err = p.Find(ctx, host)
	if missing, ok := errors.AsType[*source.Missing](err); ok && missing.Local && host.Test {
		x.changes.Set("extracted_to", value.String(x.Name))
		return execution.Outcome{Changes: x.changes, Comment: missing.Message + " yet"}, nil
	} else if err != nil {
		return execution.Outcome{}, err
	}
	comment, err := x.converge(ctx)
	if err != nil && x.changes.Len() > 0 {
		return execution.Outcome{Changes: x.changes, Comment: err.Error(), Failed: true}, nil
	}
	return execution.Outcome{Changes: x.changes, Comment: comment}, err
}

func (x *extraction) validate() (err error) {
	x.Name = filepath.Clean(x.Name)
	switch format := strings.ToLower(cmp.Or(x.Format, "tar")); {
	case !filepath.IsAbs(x.Name):
		return fmt.Errorf("%s is not an absolute path", x.Name)
	case format != "tar" && format != "zip":
		return fmt.Errorf("archive_format: %s is not supported; Natron extracts tar and zip", x.Format)
	case x.Clean && x.CleanParent:
		return errors.New("only one of 'clean' and 'clean_parent' can be set to True")
	case x.OwnershipOn != "" && !strings.HasPrefix(filepath.Clean(x.OwnershipOn)+"/", strings.TrimSuffix(x.Name, "/")+"/"):
		return fmt.Errorf("value for 'enforce_ownership_on' must be within %s", x.Name)
	}
	x.reader.options, err = parseOptions(x.Options)
	return err
}

func (x *extraction) converge(ctx context.Context) (comment string, err error) {
	if x.hash, err = x.archive.Digest(ctx); err != nil {
		return "", err
	}
	last, _ := os.ReadFile(x.recordPath())
	sameHash := string(last) == x.hash.String()
	if _, err := os.Stat(x.Name); err == nil && x.TrustHash && sameHash && !x.Overwrite {
		return "Archive is the one that was last extracted", nil
	}
	if err := x.list(ctx); err != nil {
		return "", err
	}
	if err := x.checkToplevel(); err != nil {
		return "", err
	}
	complete, misfits, err := x.survey()
	if err != nil {
		return "", err
	}
	move := source.Redact(x.archive.URL) + " extracted to " + x.Name
	switch {
	case complete && !x.Overwrite && (sameHash || !x.OnNewHash):
		return "All files in archive are already present", x.enforceOwner()
	case x.host.Test:
		x.changes.Set("extracted_to", value.String(x.Name))
		return "Would have " + move, nil
	}
	return move, x.extract(ctx, misfits)
}

// recordPath holds the hash of the archive that was last extracted here from this source.
func (x *extraction) recordPath() string {
	return filepath.Join(x.reader.scratch, "v1", digest.OfBytes([]byte(x.Name+"\x00"+source.Redact(x.archive.URL))).Hex)
}

func (x *extraction) each(ctx context.Context, visit func(member) error) (err error) {
	if x.reader.path, err = x.archive.Path(ctx); err != nil {
		return err
	}
	return x.reader.each(ctx, visit)
}

func (x *extraction) list(ctx context.Context) error {
	cache, key := diskcache.New(x.host.DataDir, diskcache.DefaultLimit), "members "+x.hash.String()+" "+x.Options
	sum, _ := cache.Recall(key)
	if path, ok := cache.Get(sum); ok {
		text, err := os.ReadFile(path)
		x.members = strings.Split(string(text), "\x00")
		return err
	}
	if err := x.each(ctx, func(m member) error {
		x.members = append(x.members, string(m.kind)+m.name)
		return nil
	}); err != nil {
		return err
	} else if len(x.members) == 0 {
		return errors.New("the archive has nothing to extract")
	}
	_, sum, err := cache.PutBytes(digest.Digest{}, []byte(strings.Join(x.members, "\x00")))
	if err != nil {
		return err
	}
	return cache.Note(key, sum)
}

// toplevel returns the names directly inside the target.
func (x *extraction) toplevel() []string {
	var names []string
	for _, m := range x.members {
		name, _, _ := strings.Cut(m[1:], "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (x *extraction) checkToplevel() error {
	names := x.toplevel()
	if x.EnforceToplevel != nil && !*x.EnforceToplevel || len(names) == 1 && !slices.Contains(x.members, string(regular)+names[0]) {
		return nil
	}
	return errors.New("archive does not have a single top-level directory. To allow this archive to be extracted, set 'enforce_toplevel' to False")
}

// survey reports whether every member is there, and lists what is there as the wrong kind.
func (x *extraction) survey() (complete bool, misfits []string, err error) {
	complete = true
	for _, m := range x.members {
		kind, path := m[0], filepath.Join(x.Name, m[1:])
		has, err := safefile.Stat(path, kind == folder)
		if err != nil {
			return false, nil, err
		}
		fits := has.IsDir() == (kind == folder) && (has.IsLink() || kind != symlink)
		if complete = complete && has.Exists() && fits; has.Exists() && !fits {
			misfits = append(misfits, m[1:])
		}
	}
	if len(misfits) > 0 && !x.Force && !x.Clean && !x.CleanParent {
		return false, nil, fmt.Errorf("%s is not the kind of file that the archive has there; set force to True to replace it", filepath.Join(x.Name, misfits[0]))
	}
	return complete, misfits, nil
}

func (x *extraction) extract(ctx context.Context, misfits []string) error {
	// The list may be from the cache. Nothing is removed until the archive itself is in hand.
	if _, err := x.archive.Path(ctx); err != nil {
		return err
	}
	w, err := x.prepare(misfits)
	if err != nil {
		return err
	}
	if err := x.each(ctx, w.write); err != nil {
		return err
	}
	x.changes.Set("extracted_files", x.shownMembers())
	if err := errors.Join(w.finish(), x.enforceOwner(), os.MkdirAll(filepath.Dir(x.recordPath()), 0o700)); err != nil {
		return err
	}
	return safefile.WriteText(x.recordPath(), x.hash.String(), safefile.Options{})
}

// prepare makes the target, and removes from it what must go.
func (x *extraction) prepare(doomed []string) (*writer, error) {
	owner, err := safefile.Owner(x.User, x.Group)
	if err != nil {
		return nil, err
	}
	w := &writer{keepOwners: os.Geteuid() == 0 && !x.reader.ownOwner, keepModes: execution.UnlessOff(x.KeepModes), made: map[string]bool{}}
	if x.OwnershipOn == "" {
		w.owner = owner
	}
	if _, err := os.Stat(x.Name); err != nil {
		if err := safefile.MakeFolders(x.Name, w.owner); err != nil {
			return nil, err
		}
		x.changes.Set("directories_created", value.Strings([]string{x.Name + "/"}))
	}
	if x.Clean {
		doomed = x.toplevel()
	}
	return w, safefile.At(x.Name, true, func(top *safefile.Place) error {
		if w.top = top.Path; x.CleanParent && top.Path == "/" {
			return errors.New("will not use clean_parent on /")
		} else if x.CleanParent {
			return top.EachChild((*safefile.Place).Remove)
		}
		for _, name := range doomed {
			if err := w.at(name, false, (*safefile.Place).Remove); err != nil && !safefile.IsMissing(err) {
				return err
			}
		}
		return nil
	})
}

func (x *extraction) shownMembers() *value.List {
	shown := len(x.members)
	if limit, ok := x.Trim.(value.Int); ok && limit > 0 {
		shown = int(min(int64(shown), int64(limit)))
	} else if x.Trim == value.Bool(true) {
		shown = min(shown, 100)
	}
	names := value.NewList()
	for _, m := range x.members[:shown] {
		names.Items = append(names.Items, value.String(m[1:]))
	}
	if shown < len(x.members) {
		names.Items = append(names.Items, value.String(fmt.Sprintf("List trimmed after %d files.", shown)))
	}
	return names
}

func (x *extraction) enforceOwner() error {
	if x.User == "" && x.Group == "" {
		return nil
	}
	paths, changed := []string{x.OwnershipOn}, value.NewMap()
	if x.OwnershipOn == "" {
		paths = x.toplevel()
		for i, name := range paths {
			paths[i] = filepath.Join(x.Name, name)
		}
	}
	for _, path := range paths {
		if err := file.SetOwner(x.host, path, x.User, x.Group, changed); err != nil {
			return err
		}
	}
	if changed.Len() > 0 {
		x.changes.Set("updated ownership", value.Bool(true))
	}
	return nil
}
