package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/anmitsu/go-shlex"

	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// hooks is the user's own part of a deploy.
type hooks struct {
	uploads    []upload
	preflight  []string
	script     string
	scriptArgs []string
	inline     []string
}

type upload struct {
	local, remote string
	mode          fs.FileMode
}

var (
	// stockScript matches the names of the install scripts that come with salt-cloud.
	stockScript = regexp.MustCompile(`(?i)^(none|bootstrap[-_]salt|(curl|wget|python)-bootstrap.*|(arch|debian|fedora|freebsd|rhel\d*|smartos|ubuntu)(-git)?)(\.sh)?$`)
	// runsBootstrap matches Salt's bootstrap script, and a line of another that fetches or calls it.
	runsBootstrap = regexp.MustCompile(`(?m)^[^#\n]*(bootstrap[-_]salt|salt-bootstrap|bootstrap\.salt(stack|project)\.)`)
)

// loadHooks finds the user's files, so that a missing one shows before anything is made.
func (c *creation) loadHooks(ctx context.Context) (loaded hooks, err error) {
	o := c.provider.options
	loaded.inline = o.InlineScript
	if !o.Deploy {
		return loaded, nil
	}
	loaded.preflight = o.Preflight
	if loaded.uploads, err = listUploads(c.Environment.ConfigDir, o.FileMap); err != nil {
		return loaded, value.Errorf(c.machine.Settings.Pos("file_map"), "file_map: %v", err)
	}
	if loaded.script, err = c.loadScript(ctx, o.Script); err != nil {
		return loaded, value.Errorf(c.machine.Settings.Pos("script"), "script: %v", err)
	}
	if loaded.scriptArgs, err = shlex.Split(o.ScriptArgs, true); err != nil && loaded.script != "" {
		return loaded, value.Errorf(c.machine.Settings.Pos("script_args"), "script_args: %v", err)
	}
	return loaded, nil
}

func listUploads(configDir string, fileMap map[string]string) ([]upload, error) {
	var uploads []upload
	for _, name := range slices.Sorted(maps.Keys(fileMap)) {
		root, err := settings.Path(configDir, name)
		if err == nil {
			root, err = filepath.EvalSymlinks(root)
		}
		if err != nil {
			return nil, err
		}
		target := fileMap[name]
		if strings.HasSuffix(target, "/") {
			target += filepath.Base(name)
		}
		err = filepath.WalkDir(root, func(local string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := os.Stat(local)
			if err == nil && !info.Mode().IsRegular() {
				err = fmt.Errorf("%s is not a regular file", local)
			}
			if err == nil {
				uploads = append(uploads, upload{local, path.Join(target, strings.TrimPrefix(local, root)), info.Mode().Perm()})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return uploads, nil
}

// loadScript returns the text of the user's deploy script, or none if it would only install Salt.
func (c *creation) loadScript(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	file, err := settings.Path(filepath.Join(c.Environment.ConfigDir, "cloud.deploy.d"), name)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		if other, otherErr := os.ReadFile(file + ".sh"); otherErr == nil {
			text, err = other, nil
		}
	}
	text = []byte(plaintext.Decode(string(text)))
	if errors.Is(err, fs.ErrNotExist) && stockScript.MatchString(filepath.Base(name)) || runsBootstrap.Match(text) {
		c.notice("skipped the script " + name + ", which installs Salt; Natron installs its own minion")
		return "", nil
	}
	if err != nil {
		return "", err
	}
	// `${#name}` in a plain shell script would open a Jinja comment.
	if !bytes.Contains(text, []byte("{{")) && !bytes.Contains(text, []byte("{%")) {
		return string(text), nil
	}
	return c.render(ctx, file, text)
}

// render renders a script or user data with the variables that salt-cloud gives them.
func (c *creation) render(ctx context.Context, file string, text []byte) (string, error) {
	vm, vars := c.machine.Settings.Clone(), value.NewMap()
	vm.Set("name", value.String(c.machine.Name))
	vm.Set("profile", value.String(c.machine.Profile))
	vm.Set("provider", value.String(c.machine.Provider+":"+c.machine.Driver))
	vm.Set("driver", value.String(c.machine.Driver))
	vars.Set("vm", vm)
	vars.Set("opts", c.files.Global())
	vars.Set("minion", value.String(value.EncodeYAML(c.minion.Config)))
	return render.Standalone(ctx, file, string(text), vars, nil)
}

// prepare runs what comes before the minion: file_map, preflight_cmds and script.
func (d *deployment) prepare(ctx context.Context) error {
	for _, upload := range d.hooks.uploads {
		if err := d.upload(ctx, upload); err != nil {
			return fmt.Errorf("file_map: %w", err)
		}
	}
	for i, command := range d.hooks.preflight {
		if err := d.runHook(ctx, deploy.Command{Script: command}); err != nil {
			return fmt.Errorf("command %d of preflight_cmds: %w", i+1, err)
		}
	}
	if d.hooks.script == "" {
		return nil
	}
	waiting, stop := d.progress(ctx)
	defer stop()
	waiting("the script " + d.provider.options.Script + " is running")
	if err := d.runHook(ctx, deploy.Command{Script: d.hooks.script, Args: d.hooks.scriptArgs, Env: d.provider.options.ScriptEnv}); err != nil {
		return fmt.Errorf("the script %s: %w", d.provider.options.Script, err)
	}
	return nil
}

func (d *deployment) upload(ctx context.Context, upload upload) error {
	file, err := os.Open(upload.local)
	if err != nil {
		return err
	}
	defer file.Close()
	return d.host.Upload(ctx, file, upload.remote, upload.mode)
}

// runInlineScript lets commands fail, as Salt does, but says so. One may well reboot the machine.
func (d *deployment) runInlineScript(ctx context.Context) error {
	for i, command := range d.hooks.inline {
		if err := d.runHook(ctx, deploy.Command{Script: command}); err != nil {
			d.notice(fmt.Sprintf("command %d of inline_script failed: %v", i+1, err))
		}
	}
	return ctx.Err()
}

// runHook runs a command of the user's. The error quotes its last output, and goes into events that watchers see.
func (d *deployment) runHook(ctx context.Context, command deploy.Command) error {
	command.Secrets = secretTexts(value.Entry{Value: d.machine.Settings}, false)
	for _, argument := range d.hooks.scriptArgs {
		_, assigned, _ := strings.Cut(argument, "=")
		command.Secrets = append(command.Secrets, argument, assigned)
	}
	_, err := d.host.Run(ctx, command)
	if errors.Is(err, deploy.ErrCommandFailed) {
		return codeScript.Mark(err)
	}
	return err
}
