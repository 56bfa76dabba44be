// Package git keeps clones and settings, with the host's git.
//
// A password reaches git through its environment, for the one host that it is meant for. It is never
// in an argument, a result or the clone's configuration. Local work is lost only under a force argument.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's states.
func Module() execution.Module {
	const windows = "password output_encoding"
	return execution.Module{States: []*execution.State{
		execution.DefineState("git.latest", "Keeps a clone at a branch, tag or commit.", latest).Ignoring(windows + " force_fetch refspec_branch refspec_tag"),
		execution.DefineState("git.cloned", "Clones a repository if it is not there, and checks out a branch.", cloned).Ignoring(windows),
		execution.DefineState("git.config_set", "Sets a key in git's configuration.", configSet).Ignoring(windows),
		execution.DefineState("git.config", "Sets a key in git's configuration.", configSet).Ignoring(windows),
		execution.DefineState("git.config_unset", "Removes keys from git's configuration.", configUnset).Ignoring(windows),
	}}
}

// repository runs git in one folder, as one user.
type repository struct {
	dir, user      string
	options, env   []string
	temporaryFiles []string
}

func (r *repository) git(ctx context.Context, arguments ...string) (string, error) {
	// Without optional locks, looking at a clone does not rewrite its index.
	env := append([]string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}, r.env...)
	output, err := process.Command{Argv: slices.Concat([]string{"git"}, r.options, arguments), Dir: cmp.Or(r.dir, "/"), User: r.user, Env: env}.Output(ctx)
	return strings.TrimSuffix(output, "\n"), err
}

func (r *repository) run(ctx context.Context, arguments ...string) error {
	_, err := r.git(ctx, arguments...)
	return err
}

// ask is for the commands that answer no with status 1.
func (r *repository) ask(ctx context.Context, arguments ...string) (output string, yes bool, err error) {
	output, err = r.git(ctx, arguments...)
	if isNo(err) {
		return "", false, nil
	}
	return output, err == nil, err
}

func isNo(err error) bool {
	failed, ok := errors.AsType[*process.ExitError](err)
	return ok && failed.Code == 1
}

func (r *repository) close() {
	for _, path := range r.temporaryFiles {
		_ = os.Remove(path)
	}
}

// isPending reports whether, in a dry run, git or the user is still to come from an earlier state.
func isPending(host *execution.Host, user string) bool {
	_, installed := process.Find("git")
	_, err := safefile.Owner(user, "")
	return host.Test && (!installed || err != nil)
}

// origin is the arguments that say what to clone, where to, and how to log in.
type origin struct {
	URL        string   `salt:"name"`
	Target     string   `salt:"target"`
	Branch     string   `salt:"branch"`
	User       string   `salt:"user"`
	Identities []string `salt:"identity"`
	Login      string   `salt:"https_user"`
	Password   string   `salt:"https_pass"`
}

// open takes any login out of the URL. The caller closes the repository.
func (o *origin) open(ctx context.Context, host *execution.Host) (*repository, error) {
	r := &repository{user: o.User}
	if !filepath.IsAbs(o.Target) {
		return r, fmt.Errorf("target '%s' is not an absolute path", o.Target)
	}
	o.Target = filepath.Clean(o.Target)
	if err := errors.Join(notOptions(o.URL, o.Branch), o.useLogin(r)); err != nil || isPending(host, o.User) {
		return r, err
	}
	return r, o.useIdentities(ctx, host, r)
}

func notOptions(words ...string) error {
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		return errors.New("a URL, revision, branch, remote or key must not start with a dash")
	}
	return nil
}

func (o *origin) useLogin(r *repository) error {
	if !strings.HasPrefix(o.URL, "https://") && !strings.HasPrefix(o.URL, "http://") {
		return nil
	}
	address, err := url.Parse(o.URL)
	if err != nil {
		return errors.New("the URL is not valid")
	} else if address.Scheme == "http" && o.Login+o.Password != "" {
		return errors.New("https_user and https_pass need an https:// URL")
	}
	inURL, _ := address.User.Password()
	login, password := cmp.Or(o.Login, address.User.Username()), cmp.Or(o.Password, inURL)
	if login == "" {
		return nil
	} else if strings.ContainsAny(login+password, "\r\n") {
		return errors.New("https_user and https_pass must each be one line")
	}
	address.User = nil
	o.URL = address.String()
	// The empty helper drops the configured ones, which might store the password.
	key := "credential." + address.Scheme + "://" + address.Host + ".helper="
	r.options = []string{"-c", key, "-c", key + `!f() { printf 'username=%s\npassword=%s\n' "$NATRON_GIT_USER" "$NATRON_GIT_PASSWORD"; }; f`}
	r.env = append(r.env, "NATRON_GIT_USER="+login, "NATRON_GIT_PASSWORD="+password)
	return nil
}

func (o *origin) useIdentities(ctx context.Context, host *execution.Host, r *repository) error {
	command := []string{"ssh", "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30"}
	for _, path := range o.Identities {
		if strings.HasPrefix(path, "salt://") {
			var err error
			if path, err = r.privateCopy(ctx, host, path); err != nil {
				return err
			}
		}
		command = append(command, "-i", path)
	}
	if len(o.Identities) > 0 {
		r.env = append(r.env, "GIT_SSH_COMMAND="+shellescape.QuoteCommand(command))
	}
	r.env = append(r.env, "GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=300")
	return nil
}

// privateCopy gives the user a key that only they can read, until the repository is closed.
func (r *repository) privateCopy(ctx context.Context, host *execution.Host, address string) (string, error) {
	key, err := source.Unverified(address).Text(ctx, host)
	if err != nil {
		return "", err
	}
	owner, err := safefile.Owner(r.user, "")
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "natron-identity-")
	if err != nil {
		return "", err
	}
	r.temporaryFiles = append(r.temporaryFiles, file.Name())
	return file.Name(), errors.Join(file.Close(), safefile.WriteText(file.Name(), key, safefile.Options{Attributes: owner}))
}

func transition(old, current string) *value.Map {
	change := value.NewMap()
	for _, side := range [][2]string{{"old", old}, {"new", current}} {
		if change.Set(side[0], value.String(side[1])); side[1] == "" {
			change.Set(side[0], value.None{})
		}
	}
	return change
}
