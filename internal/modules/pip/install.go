package pip

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

// installation is the arguments of pip.installed. The synonyms are those of virtualenv.managed.
type installation struct {
	Name         string   `salt:"name"`
	Packages     []string `salt:"pkgs,pip_pkgs"`
	Requirements []string `salt:"requirements"`
	Editable     []string `salt:"editable"`
	python
	IndexURL        string      `salt:"index_url"`
	ExtraIndexURLs  []string    `salt:"extra_index_url"`
	FindLinks       []string    `salt:"find_links"`
	TrustedHosts    []string    `salt:"trusted_host"`
	NoBinary        []string    `salt:"no_binary"`
	Proxy           string      `salt:"proxy"`
	Timeout         string      `salt:"timeout"`
	Certificate     string      `salt:"cert"`
	Target          string      `salt:"target"`
	SourceFolder    string      `salt:"source"`
	CacheFolder     string      `salt:"cache_dir,pip_cache_dir"`
	ExistsAction    string      `salt:"exists_action,pip_exists_action"`
	NoIndex         bool        `salt:"no_index"`
	NoCache         bool        `salt:"no_cache_dir,pip_no_cache_dir"`
	NoDependencies  bool        `salt:"no_deps"`
	PreReleases     bool        `salt:"pre_releases"`
	Upgrade         bool        `salt:"upgrade,pip_upgrade"`
	Reinstall       bool        `salt:"force_reinstall"`
	IgnoreInstalled bool        `salt:"ignore_installed,pip_ignore_installed"`
	Extra           value.Value `salt:"extra_args"`
}

func (i installation) settings() []string {
	var settings []string
	for name, text := range map[string]string{
		"INDEX_URL": i.IndexURL, "EXTRA_INDEX_URL": strings.Join(i.ExtraIndexURLs, " "), "FIND_LINKS": strings.Join(i.FindLinks, " "),
		"TRUSTED_HOST": strings.Join(i.TrustedHosts, " "), "NO_BINARY": strings.Join(i.NoBinary, ","), "PROXY": i.Proxy, "TIMEOUT": i.Timeout,
		"CERT": i.Certificate, "TARGET": i.Target, "SRC": i.SourceFolder, "CACHE_DIR": i.CacheFolder, "EXISTS_ACTION": i.ExistsAction,
	} {
		if text != "" {
			settings = append(settings, "PIP_"+name+"="+text)
		}
	}
	return settings
}

// arguments copies requirements from the file server into a folder where the user can read them.
func (i installation) arguments(ctx context.Context, host *execution.Host, folder string) ([]string, error) {
	args := []string{"install"}
	for flag, set := range map[string]bool{
		"--no-index": i.NoIndex, "--no-cache-dir": i.NoCache || host.Test, "--no-deps": i.NoDependencies, "--pre": i.PreReleases,
		"--upgrade": i.Upgrade, "--force-reinstall": i.Reinstall, "--ignore-installed": i.IgnoreInstalled, "--dry-run": host.Test,
	} {
		if set {
			args = append(args, flag)
		}
	}
	if i.Extra != nil {
		for _, item := range (value.Entry{Value: i.Extra}).Items() {
			if pairs, ok := item.Value.(*value.Map); ok {
				for _, pair := range pairs.View() {
					args = append(args, pair.KeyText(), value.Text(pair.Value))
				}
			} else {
				args = append(args, value.Text(item.Value))
			}
		}
	}
	for _, project := range i.Editable {
		args = append(args, "--editable="+project)
	}
	for n, address := range i.Requirements {
		if strings.HasPrefix(address, "salt://") {
			text, err := source.Unverified(address).Text(ctx, host)
			address = filepath.Join(folder, "requirements-"+strconv.Itoa(n)+".txt")
			if err = errors.Join(err, safefile.WriteText(address, text, safefile.Options{Attributes: safefile.Attributes{Mode: new(safefile.Mode(0o644))}})); err != nil {
				return nil, err
			}
		}
		args = append(args, "--requirement="+address)
	}
	return append(append(args, "--"), i.Packages...), nil
}

// plainlyMet spares pip the commonest cases: a name, or a name and an exact version.
func (i installation) plainlyMet(have map[string]distribution) bool {
	unmet := slices.ContainsFunc(i.Packages, func(spec string) bool {
		name, version, pinned := strings.Cut(strings.ReplaceAll(spec, " ", ""), "==")
		found, ok := have[canonical(name)]
		return !ok || pinned && version != found.version
	})
	return !unmet && len(i.Requirements)+len(i.Editable) == 0 && !i.Upgrade && !i.Reinstall && !i.IgnoreInstalled
}

func (i installation) installed(ctx context.Context) (map[string]distribution, error) {
	if i.Target != "" {
		return i.distributions(ctx, "--path", i.Target)
	}
	return i.distributions(ctx)
}

func installed(ctx context.Context, host *execution.Host, i installation) (execution.Outcome, error) {
	if i.Packages == nil && len(i.Requirements)+len(i.Editable) == 0 {
		i.Packages = []string{i.Name}
	}
	return i.ensure(ctx, host)
}

func (i installation) ensure(ctx context.Context, host *execution.Host) (execution.Outcome, error) {
	met := execution.Outcome{Comment: "All specified packages are already installed"}
	before, err := i.installed(ctx)
	// An earlier state may yet bring pip or the user.
	if _, noUser := errors.AsType[user.UnknownUserError](err); host.Test && (noUser || errors.Is(err, errNoPip)) {
		return i.pending(), nil
	}
	if err != nil || i.plainlyMet(before) {
		return met, err
	}
	output, installErr := i.install(ctx, host)
	if host.Test {
		if installErr != nil || strings.Contains(output, "Would install") {
			return i.pending(), nil //nolint:nilerr // a pip before 22.2 has no dry run
		}
		return met, nil
	}
	after, err := i.installed(ctx)
	changes := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] != before[name] || i.Reinstall && strings.Contains(output, after[name].name+"-"+after[name].version) {
			changes.Set(after[name].String(), value.String("Installed"))
		}
	}
	if err = errors.Join(installErr, err); err != nil {
		return execution.Outcome{Changes: changes, Comment: err.Error(), Failed: true}, nil //nolint:nilerr // it has changes to report
	}
	if changes.Len() == 0 {
		return met, nil
	}
	return execution.Outcome{Changes: changes, Comment: "All packages were successfully installed"}, nil
}

func (i installation) pending() execution.Outcome {
	specs := slices.Concat(i.Packages, i.Requirements, i.Editable)
	changes := value.NewMap()
	for _, spec := range specs {
		changes.Set(spec, value.String("Installed"))
	}
	return execution.Outcome{Changes: changes, Comment: "Python package " + strings.Join(specs, ", ") + " is set to be installed"}
}

func (i installation) install(ctx context.Context, host *execution.Host) (string, error) {
	owner, err := safefile.Owner(i.User, "")
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp("", "natron-pip")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	args, err := i.arguments(ctx, host, folder)
	if err == nil && owner.UID != nil {
		err = os.Chown(folder, int(*owner.UID), -1)
	}
	if err != nil {
		return "", err
	}
	return i.run(ctx, i.settings(), args...)
}
