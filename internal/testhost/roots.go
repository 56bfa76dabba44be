package testhost

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var (
	//go:embed scripts/build-debian.sh
	buildDebian string
	//go:embed scripts/build-busybox.sh
	buildBusybox string
)

const (
	suite = "bookworm"
	// passwordHash is Password under SHA-512 crypt, with the fewest rounds allowed.
	passwordHash = "$6$rounds=1000$natron$gTjJjnEgw5P2VtB6KkdTfzUYTOcl71x3sODxyY63Cvu/oFSYM3xqpx5ZSQ9txW1pMGEPbANK3N5Q0sB1GjTkC/"
	buildTimeout = 30 * time.Minute
)

// recipe says how to build one root file system.
type recipe struct {
	name    string
	options []string
	// finish is a script that runs afterwards: inside the root if chroot is set, else in its folder.
	finish string
	chroot bool
}

func debianRecipe() recipe {
	return recipe{name: "debian", finish: buildDebian, chroot: true, options: []string{
		"--variant=apt",
		"--include=systemd,systemd-sysv,dbus,openrc,openssh-server,sudo,cloud-init,cron,git,procps,iproute2",
		"--include=dnf,rpm,createrepo-c,gnupg,python3-venv,tzdata",
		"--include=make,curl,jq,salt-pepper,protobuf-compiler,libprotobuf-dev", // for the commands in the manual
		"--dpkgopt=force-unsafe-io",
		"--dpkgopt=path-exclude=/usr/share/doc/*",
		"--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
	}}
}

func busyboxRecipe(cpu cpu) recipe {
	return recipe{name: "busybox-" + cpu.debian, finish: buildBusybox, options: []string{
		"--variant=extract", "--skip=check/qemu", "--arch=" + cpu.debian, "--include=busybox-static,dropbear-bin",
	}}
}

// cpu holds an architecture's names in Natron, Debian and qemu.
type cpu struct{ name, debian, qemu string }

func cpus() []cpu {
	return []cpu{{"amd64", "amd64", ""}, {"arm64", "arm64", "aarch64"}, {"armv7", "armhf", "arm"}}
}

func recipes() []recipe {
	all := []recipe{debianRecipe()}
	for _, cpu := range cpus() {
		all = append(all, busyboxRecipe(cpu))
	}
	return all
}

const cacheVariable = "NATRON_TEST_CACHE"

func cacheDir() (string, error) {
	if dir := os.Getenv(cacheVariable); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "natron-test"), err
}

// path changes with the recipe, so that a root is never out of date.
func (r recipe) path(cache string) string {
	sum := sha256.Sum256(fmt.Appendln(nil, suite, passwordHash, r))
	return filepath.Join(cache, fmt.Sprintf("%s-%x", r.name, sum[:6]))
}

// Prepare builds the root file systems that the cache lacks. It needs root, mmdebstrap and a
// Debian mirror. Several processes may call it at once.
func Prepare(ctx context.Context, progress io.Writer) error {
	if os.Geteuid() != 0 {
		return errors.New("building test hosts needs root")
	}
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	// The roots hold set-uid programs that nobody updates, so other users stay out.
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	// Whoever holds the lock gives up after buildTimeout.
	lock, err := lockFolder(cache, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	for _, recipe := range recipes() {
		path := recipe.path(cache)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		fmt.Fprintln(progress, "building", path)
		if err := recipe.build(ctx, path); err != nil {
			return fmt.Errorf("building %s: %w", recipe.name, err)
		}
	}
	return nil
}

func lockFolder(path string, how int) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), how); err != nil {
		folder.Close()
		return nil, &os.PathError{Op: "flock", Path: path, Err: err}
	}
	return folder, nil
}

func (r recipe) build(ctx context.Context, path string) error {
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return fmt.Errorf("%w: install the packages mmdebstrap and qemu-user-static", err)
	}
	partial := path + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	bootstrap := exec.CommandContext(ctx, "mmdebstrap", r.options...)
	bootstrap.Args = append(append(bootstrap.Args, suite, partial), mirror(ctx)...)
	// Its mounts of /proc, /sys and /dev must not outlive it, or removing the folder would reach into them.
	bootstrap.SysProcAttr = &unix.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}

	finish := exec.CommandContext(ctx, "/bin/sh", "-ec", "umask 022\n"+r.finish, "sh", passwordHash)
	finish.Dir, finish.Env = partial, []string{guestPath}
	if r.chroot {
		finish.Dir, finish.SysProcAttr = "/", &unix.SysProcAttr{Chroot: partial}
	}
	for _, cmd := range []*exec.Cmd{bootstrap, finish} {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, bytes.TrimSpace(output))
		}
	}
	return os.Rename(partial, path)
}

// mirror returns this machine's apt source for the suite. With none, mmdebstrap uses its default.
func mirror(ctx context.Context) []string {
	output, _ := exec.CommandContext(ctx, "apt-get", "indextargets", "--format", "$(REPO_URI)",
		"Origin: Debian", "Codename: "+suite).Output()
	sources := strings.Fields(string(output))
	return sources[:min(1, len(sources))]
}
