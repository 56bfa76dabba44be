// Package sandbox starts a program as process 1 of its own user, mount, pid, uts, ipc, cgroup and
// network namespaces, on a root file system put together from copy-on-write views of host folders.
//
// The program sees no host file beyond its layers, cannot write to those, inherits no environment
// variable, and has no privilege outside. When it ends, or when the process that started it dies,
// the kernel removes every process and mount of the sandbox.
//
// When root starts a sandbox, ids 0-65535 inside are an unused range outside. When another user
// does, that user is root inside and no other id exists.
//
// Start runs the current binary again to do the mounting, so main must call RunIfReexecuted first.
package sandbox

import (
	"io/fs"
	"os"
)

const (
	// RootID is the host's uid and gid for root inside a sandbox that root started. It lies above
	// the ranges that useradd and systemd hand out, and below 2^31.
	RootID  = 0x7000_0000
	idCount = 65536
)

// Spec describes a sandbox.
type Spec struct {
	Contents
	// Cgroup is a cgroup2 folder that RootID owns. The program starts in it and may manage it.
	Cgroup string
	// Files become descriptors 3, 4 and so on. Each is a way out: pass sockets and pipes.
	Files []*os.File
	// Output takes the program's standard output and error. Nil discards them.
	Output *os.File
	// BeforeRun is called once the namespaces exist and before the program starts.
	BeforeRun func(pid int) error
}

// Contents is what a sandbox looks like from inside.
type Contents struct {
	Hostname string
	// Layers are mounted in order. Without one at "/", the root starts empty.
	Layers []Layer
	// Entries are written in order, on top of the layers.
	Entries []Entry
	// Disk is a host folder that RootID owns. It keeps what the sandbox writes for a later sandbox
	// with the same layers. Without one, up to DiskBytes of writes are held in memory.
	Disk      string
	DiskBytes int64
	// HostNetwork shares the host's network. Otherwise there is only a loopback interface.
	HostNetwork bool
	// Binfmt is a binfmt_misc rule that applies in this sandbox alone. It needs the F flag.
	Binfmt string
	// Program is a path inside the sandbox. Empty means the current binary.
	Program string
	// Args starts with the program's name.
	Args []string
	Env  []string
}

// Layer shows a host folder inside the sandbox, without the mounts below it.
type Layer struct {
	Source, Target string
	// Hidden lists paths below Source, relative to it and free of links, that are left out.
	// Nothing done inside brings them back.
	Hidden []string
}

// Entry is a folder, a link or a file, owned by the sandbox's root. Missing parents are made.
type Entry struct {
	Path string
	Mode fs.FileMode
	// Data is a file's contents or a link's target.
	Data []byte
}

// Folder describes a folder.
func Folder(path string, perm fs.FileMode) Entry {
	return Entry{Path: path, Mode: fs.ModeDir | perm}
}

// File describes a regular file.
func File(path string, perm fs.FileMode, text string) Entry {
	return Entry{Path: path, Mode: perm, Data: []byte(text)}
}

// Link describes a symbolic link.
func Link(path, target string) Entry {
	return Entry{Path: path, Mode: fs.ModeSymlink, Data: []byte(target)}
}
