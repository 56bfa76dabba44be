package grains

import (
	"cmp"
	"io/fs"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/value"
)

func (h host) addDistribution(cpu string) {
	release := fields(h.read("etc/os-release", "usr/lib/os-release"), "=")
	get := func(name string) string { return strings.Trim(release[name], `"'`) }
	fullName, osRelease := cmp.Or(get("NAME"), "Linux"), get("VERSION_ID")
	name := shortName(get("ID"), fullName)
	family := familyOf(name, strings.Fields(get("ID")+" "+get("ID_LIKE")))
	h.text("os", name)
	h.text("os_family", family)
	h.text("osfullname", fullName)
	h.text("osrelease", osRelease)
	h.text("osarch", packageArch(family, cpu, h.exists("lib/ld-linux-armhf.so.3") && !h.exists("lib/ld-linux-aarch64.so.1")))

	codename := get("VERSION_CODENAME")
	if _, bracketed, ok := strings.Cut(get("VERSION"), "("); ok && codename == "" {
		codename, _, _ = strings.Cut(bracketed, ")")
	}
	h.text("oscodename", cmp.Or(codename, get("PRETTY_NAME")))
	h.text("lsb_distrib_id", fullName)
	h.text("lsb_distrib_release", osRelease)
	h.text("lsb_distrib_codename", cmp.Or(codename, get("PRETTY_NAME")))

	info := value.NewList()
	for part := range strings.FieldsFuncSeq(osRelease, func(r rune) bool { return r == '.' }) {
		if n, err := strconv.Atoi(part); err == nil {
			info.Items = append(info.Items, value.Int(n))
		} else {
			info.Items = append(info.Items, value.String(part))
		}
	}
	h.grains.Set("osrelease_info", info)
	major, _, _ := strings.Cut(osRelease, ".")
	if n, err := strconv.Atoi(major); err == nil {
		h.number("osmajorrelease", n)
	}
	switch name {
	case "Ubuntu", "Pop":
		h.text("osfinger", name+"-"+osRelease)
	case "Debian", "Raspbian":
		h.text("osfinger", name+"-"+major)
	default:
		h.text("osfinger", fullName+"-"+major)
	}
	h.text("init", h.initSystem())
	h.addSystemd()
}

// addSystemd takes the version from the name of systemd's own library, to spare running systemctl.
func (h host) addSystemd() {
	// In one pattern with the rest, these folders of thousands of libraries would be listed too.
	multiarch, _ := fs.Glob(h.root, "usr/lib/*-linux-*")
	for _, folder := range append([]string{"usr/lib", "usr/lib64", "lib"}, multiarch...) {
		if found, _ := fs.Glob(h.root, folder+"/systemd/libsystemd-shared-*.so"); len(found) > 0 {
			_, release, _ := strings.Cut(found[0], "-shared-")
			h.grains.Branch("systemd").Set("version", value.String(release[:strings.IndexAny(release, ".-~")]))
			return
		}
	}
}

// shortName is the grain os: the full name without "Linux", unless Salt has its own word.
func shortName(id, fullName string) string {
	switch id {
	case "rhel":
		return "RedHat"
	case "almalinux":
		return "AlmaLinux"
	case "cloudlinux":
		return "CloudLinux"
	case "linuxmint":
		return "Mint"
	case "pop":
		return "Pop"
	case "sles":
		return "SUSE"
	case "archarm":
		return "Arch ARM"
	}
	return cmp.Or(strings.TrimSpace(strings.NewReplacer(" GNU/Linux", "", " Linux", "").Replace(fullName)), fullName)
}

func familyOf(name string, likes []string) string {
	for _, like := range likes {
		switch like {
		case "debian", "ubuntu":
			return "Debian"
		case "rhel", "fedora", "centos", "amzn":
			return "RedHat"
		case "suse", "sles", "opensuse":
			return "Suse"
		case "arch":
			return "Arch"
		}
	}
	return name
}

// packageArch is the CPU as the package manager names it. A Raspberry Pi often runs 32-bit
// programs on a 64-bit kernel.
func packageArch(family, cpu string, only32BitARM bool) string {
	arm32 := only32BitARM || strings.HasPrefix(cpu, "armv")
	switch {
	case family == "Debian" && cpu == "x86_64":
		return "amd64"
	case family == "Debian" && arm32:
		return "armhf"
	case family == "Debian" && cpu == "aarch64":
		return "arm64"
	case family == "RedHat" && cpu == "armv7l":
		return "armv7hl"
	}
	return cpu
}

func (h host) initSystem() string {
	switch first := h.read("proc/1/comm"); {
	case h.exists("run/systemd/system"):
		return "systemd"
	case h.exists("run/openrc"):
		return "openrc"
	case first == "runit" || first == "dumb-init" || first == "tini" || first == "supervisord":
		return first
	case first == "init" && h.exists("etc/inittab"):
		return "sysvinit"
	}
	return "unknown"
}
