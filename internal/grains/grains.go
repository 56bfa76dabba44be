// Package grains finds out the facts that Salt calls core grains, under Salt's names and types.
// It reads files and asks the kernel; it starts no program and waits for no name server.
package grains

import (
	"cmp"
	"io/fs"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/version"
	"github.com/natron-fleet/natron/value"
)

// Core returns this host's core grains.
func Core() *value.Map {
	h := host{root: os.DirFS("/"), grains: value.NewMap()}
	var name unix.Utsname
	_ = unix.Uname(&name) // It fails only on a bad pointer.
	cpu := unix.ByteSliceToString(name.Machine[:])
	h.text("kernel", unix.ByteSliceToString(name.Sysname[:]))
	h.text("kernelrelease", unix.ByteSliceToString(name.Release[:]))
	h.text("kernelversion", unix.ByteSliceToString(name.Version[:]))
	h.text("cpuarch", cpu)
	h.addDistribution(cpu)
	h.addHardware()
	h.addNames(unix.ByteSliceToString(name.Nodename[:]))
	h.addInterfaces()
	h.addProcess()
	return h.grains
}

// host gathers grains. A fact that the host does not tell is left empty.
type host struct {
	root   fs.FS
	grains *value.Map
}

func (h host) text(name, text string) { h.grains.Set(name, value.String(text)) }

func (h host) number(name string, n int) { h.grains.Set(name, value.Int(n)) }

// read returns the first of these files that has any text.
func (h host) read(paths ...string) string {
	for _, path := range paths {
		if content, _ := fs.ReadFile(h.root, path); len(content) > 0 {
			return strings.TrimSpace(string(content))
		}
	}
	return ""
}

func (h host) exists(path string) bool {
	_, err := fs.Stat(h.root, path)
	return err == nil
}

// fields reads lines of the form NAME SEPARATOR TEXT. The first of a name wins.
func fields(content, separator string) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(content) {
		name, text, ok := strings.Cut(line, separator)
		if name = strings.TrimSpace(name); ok && found[name] == "" {
			found[name] = strings.TrimSpace(text)
		}
	}
	return found
}

func (h host) addProcess() {
	h.number("pid", os.Getpid())
	h.number("uid", os.Geteuid())
	h.number("gid", os.Getegid())
	if account, err := user.Current(); err == nil {
		h.text("username", account.Username)
	}
	if group, err := user.LookupGroupId(strconv.Itoa(os.Getegid())); err == nil {
		h.text("groupname", group.Name)
	}
	h.text("path", os.Getenv("PATH"))
	h.text("shell", cmp.Or(os.Getenv("SHELL"), "/bin/sh"))
	// States choose features by Salt's version, so this is the Salt that Natron behaves like.
	h.text("saltversion", "3006.0")
	h.grains.Set("saltversioninfo", value.NewList(value.Int(3006), value.Int(0)))
	// Likewise, formulas choose between the names of Python 2 and Python 3 packages by this.
	h.grains.Set("pythonversion", value.NewList(value.Int(3), value.Int(10), value.Int(0), value.String("final"), value.Int(0)))
	natron := value.NewMap()
	natron.Set("version", value.String(version.String()))
	natron.Set("goarch", value.String(runtime.GOARCH))
	h.grains.Set("natron", natron)
}
