package grains

import (
	"slices"
	"strings"
)

// IsHostName reports whether a grain is one of the host's names, which pillar trees use to tell
// machines apart.
func IsHostName(name string) bool {
	return slices.Contains([]string{"host", "fqdn", "fqdns", "domain", "nodename", "localhost"}, name)
}

// IsFact reports whether a grain is a core one that describes the system, rather than naming the
// machine or its role.
func IsFact(name string) bool {
	const facts = ` kernel kernelrelease kernelversion cpuarch num_cpus cpu_model cpu_flags mem_total swap_total manufacturer
 productname machine_id virtual init os os_family osfullname osrelease osarch oscodename osrelease_info osmajorrelease osfinger
 lsb_distrib_id lsb_distrib_release lsb_distrib_codename fqdn_ip4 fqdn_ip6 ipv4 ipv6 ip4_interfaces ip6_interfaces ip_interfaces
 hwaddr_interfaces pid uid gid username groupname path shell saltversion saltversioninfo pythonversion systemd natron master`
	for fact := range strings.FieldsSeq(facts) {
		if fact == name {
			return true
		}
	}
	return false
}
