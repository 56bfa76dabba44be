package call

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/daemon"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

const usage = `Usage:
  natron-minion call [FLAGS] FUNCTION [ARGUMENT...] [NAME=VALUE...]

Runs one function on this host, as salt-call does:
  natron-minion call --local --file-root states state.apply nginx test=True

Flags:
`

// command is what the command line asked for.
type command struct {
	stdout, stderr                              io.Writer
	configDir, id, logLevel                     string
	fileRoots, pillarRoots, noParse             []string
	local, passthrough, showGrains, showVersion bool
	output                                      output.Flags
}

// parse returns the words that are not flags.
func (c *command) parse(args []string) ([]string, error) {
	flags := pflag.NewFlagSet("call", pflag.ContinueOnError)
	flags.SetNormalizeFunc(output.SaltSpelling)
	flags.SetOutput(io.Discard)
	flags.StringVarP(&c.configDir, "config-dir", "c", "", settings.DirHelp)
	flags.BoolVar(&c.local, "local", false, "use this host's own states and pillar, and no master")
	flags.StringArrayVar(&c.fileRoots, "file-root", nil, "take states from this `folder`; implies --local")
	flags.StringArrayVar(&c.pillarRoots, "pillar-root", nil, "take pillar from this `folder`; implies --local")
	flags.StringVar(&c.id, "id", "", "act as the minion with this `id`")
	flags.BoolVar(&c.passthrough, "retcode-passthrough", false, "exit with the function's own return code")
	flags.BoolVarP(&c.showGrains, "grains", "g", false, "print the grains")
	flags.StringArrayVar(&c.noParse, "no-parse", nil, "keep the values of these `names` as text")
	flags.StringVarP(&c.logLevel, "log-level", "l", "warning", "the log `level`: debug, info, warning, error or quiet")
	flags.BoolVar(&c.showVersion, "version", false, "print the version")
	c.output.AddTo(flags)
	flags.Usage = func() { fmt.Fprint(c.stdout, usage, flags.FlagUsages()) }
	err := flags.Parse(args)
	return flags.Args(), err
}

// configure reads the minion's settings, and lays the flags over them.
func (c *command) configure() (configured settings.Minion, log *zap.Logger, err error) {
	if log, err = daemon.NewLogger(c.stderr, c.logLevel); err != nil {
		return configured, nil, err
	}
	// Cron, systemd and cloud-init may give a user no HOME, by which the default folders are found.
	if os.Getenv("HOME") == "" && os.Geteuid() != 0 {
		if err := os.Setenv("HOME", homeOfAccount()); err != nil {
			return configured, nil, err
		}
	}
	dir, err := settings.Dir(c.configDir)
	if err != nil {
		return configured, nil, err
	}
	if configured, err = settings.LoadMinion(dir); err != nil {
		return configured, nil, err
	}
	// Settings of the user's own, which templates read with config.get, would warn on every call.
	for _, warning := range configured.Warnings {
		log.Info(warning)
	}
	configured.ID = cmp.Or(c.id, configured.ID)
	configured.Options.Set("id", value.String(configured.ID))
	client, _ := configured.Options.Get("file_client")
	if c.local = c.local || client == value.String("local") || len(c.fileRoots)+len(c.pillarRoots) > 0; c.local {
		configured.Options.Set("file_client", value.String("local"))
	}
	return configured, log, cmp.Or(
		shelter(&configured),
		replaceRoots(&configured.FileRoots, configured.Options, "file_roots", c.fileRoots),
		replaceRoots(&configured.PillarRoots, configured.Options, "pillar_roots", c.pillarRoots),
	)
}

func homeOfAccount() string {
	if account, err := user.Current(); err == nil && account.HomeDir != "" {
		return account.HomeDir
	}
	return "/nonexistent"
}

// replaceRoots makes the folders, if there are any, the only environment.
func replaceRoots(roots *map[string][]string, options *value.Map, setting string, folders []string) error {
	if len(folders) == 0 {
		return nil
	}
	for i, folder := range folders {
		absolute, err := filepath.Abs(folder)
		if err == nil {
			// A misspelt folder would otherwise give an empty pillar, and states would be applied with it.
			folders[i], err = filepath.EvalSymlinks(absolute)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", setting, err)
		}
	}
	*roots = map[string][]string{"base": folders}
	options.Delete(setting)
	options.Branch(setting).Set("base", value.Strings(folders))
	return nil
}

// shelter gives a user who has no home, such as nobody, a private root_dir among the temporary files.
func shelter(configured *settings.Minion) error {
	_, chosen := configured.Options.Get("root_dir")
	if chosen || os.Geteuid() == 0 || os.MkdirAll(configured.DataDir(), 0o700) == nil {
		return nil
	}
	configured.RootDir = filepath.Join(os.TempDir(), fmt.Sprint("natron-", os.Geteuid()))
	if err := os.MkdirAll(configured.RootDir, 0o700); err != nil {
		return fmt.Errorf("no folder for the minion's data: %w; set root_dir", err)
	}
	var found syscall.Stat_t
	if err := syscall.Lstat(configured.RootDir, &found); err != nil || int(found.Uid) != os.Geteuid() || found.Mode != syscall.S_IFDIR|0o700 {
		return fmt.Errorf("%s is not this user's private folder; remove it, or set root_dir", configured.RootDir)
	}
	return nil
}
