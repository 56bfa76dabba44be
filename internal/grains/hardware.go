package grains

import (
	"cmp"
	"runtime"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/value"
)

func (h host) addHardware() {
	cpu := fields(h.read("proc/cpuinfo"), ":")
	flags := cmp.Or(cpu["flags"], cpu["Features"])
	h.number("num_cpus", runtime.NumCPU())
	h.text("cpu_model", cmp.Or(cpu["model name"], cpu["Processor"], cpu["Model"], "Unknown"))
	h.grains.Set("cpu_flags", value.Strings(strings.Fields(flags)))

	memory := fields(h.read("proc/meminfo"), ":")
	h.grains.Set("mem_total", mebibytes(memory["MemTotal"]))
	h.grains.Set("swap_total", mebibytes(memory["SwapTotal"]))

	manufacturer, product := h.read("sys/class/dmi/id/sys_vendor"), h.read("sys/class/dmi/id/product_name")
	h.text("manufacturer", manufacturer)
	h.text("productname", product)
	h.text("machine_id", h.read("etc/machine-id", "var/lib/dbus/machine-id"))
	h.text("virtual", h.virtualisation(strings.ToLower(manufacturer+" "+product), flags))
}

func mebibytes(meminfo string) value.Int {
	kibibytes, _ := strconv.ParseInt(strings.TrimSuffix(meminfo, " kB"), 10, 64)
	return value.Int(kibibytes / 1024)
}

func (h host) virtualisation(maker, cpuFlags string) string {
	switch {
	case h.exists(".dockerenv") || h.exists("run/.containerenv") || h.exists("run/systemd/container"):
		return "container"
	case strings.Contains(maker, "vmware"):
		return "VMware"
	case strings.Contains(maker, "virtualbox"):
		return "VirtualBox"
	case strings.Contains(maker, "microsoft") && strings.Contains(maker, "virtual"):
		return "VirtualPC"
	case strings.Contains(maker, "xen") || h.exists("proc/xen"):
		return "xen"
	case strings.Contains(cpuFlags, "hypervisor") || strings.Contains(maker, "qemu") || strings.Contains(maker, "kvm"):
		return "kvm"
	}
	return "physical"
}
