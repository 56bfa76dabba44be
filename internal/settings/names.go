package settings

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// optionNames holds the options of Salt 3006's master and minion, and Natron's own.
//
//go:embed names.txt
var optionNames string

// MachineNames lists the settings of the master file that salt-cloud takes as defaults for every machine.
func MachineNames() []string {
	return strings.Fields(`minion grains deploy script script_args script_env deploy_command start_action sync_after_install
		ssh_username ssh_port ssh_interface ssh_agent ssh_connect_timeout key_filename ssh_keyfile ssh_key_file private_key
		password sudo sudo_password tty ssh_gateway ssh_gateway_port ssh_gateway_username ssh_gateway_private_key
		ssh_gateway_password ssh_gateway_command file_map preflight_cmds inline_script userdata userdata_file
		wait_for_ip_timeout wait_for_ip_interval wait_for_passwd_timeout wait_for_passwd_maxtries tmp_dir keep_tmp
		known_hosts_file display_ssh_output delete_sshkeys enable_cloud_grains on_failure ssh_host_key_check`)
}

// SDBDriver returns the driver of an sdb profile: a top-level entry such as `secrets: {driver: env}`,
// whose name the user chooses. It reports false for any other entry.
func SDBDriver(e value.Entry) (string, bool) {
	profile, _ := e.Value.(*value.Map)
	driver, ok := profile.Entry("driver")
	if !ok || slices.Contains([]string{"minion", "grains", "providers", "profiles"}, e.KeyText()) {
		return "", false
	}
	return driver.Text()
}

func checkNames(m *value.Map, strict bool) ([]string, error) {
	options := value.NewMap()
	for _, e := range m.View() {
		if _, isProfile := SDBDriver(e); !isProfile {
			options.SetEntry(e)
		}
	}
	return value.CheckNames(options, append(strings.Fields(optionNames), MachineNames()...), strict)
}
