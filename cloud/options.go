package cloud

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/value"
)

// options are the settings that mean the same on every driver.
type options struct {
	Deploy    bool   `salt:"deploy"`
	OnFailure string `salt:"on_failure"`

	Host           string   `salt:"ssh_host"`
	Port           int      `salt:"ssh_port"`
	Interface      string   `salt:"ssh_interface"`
	Users          []string `salt:"ssh_username"`
	Password       string   `salt:"password,ssh_password"`
	KeyFile        string   `salt:"key_filename,ssh_keyfile,ssh_key_file,private_key"`
	Agent          bool     `salt:"ssh_agent"`
	Sudo           *bool    `salt:"sudo"`
	SudoPassword   string   `salt:"sudo_password"`
	HostKeyCheck   string   `salt:"ssh_host_key_check"`
	KnownHostsFile string   `salt:"known_hosts_file"`
	gatewayOptions

	UserData         string            `salt:"userdata"`
	UserDataFile     string            `salt:"userdata_file"`
	UserDataTemplate string            `salt:"userdata_template"`
	StartAction      string            `salt:"start_action"`
	FileMap          map[string]string `salt:"file_map"`
	Preflight        []string          `salt:"preflight_cmds"`
	Script           string            `salt:"script"`
	ScriptArgs       string            `salt:"script_args"`
	ScriptEnv        map[string]string `salt:"script_env"`
	InlineScript     []string          `salt:"inline_script"`
	RemoveMinion     bool              `salt:"remove_config_on_destroy"`

	// Zero stands for a default that depends on the driver.
	ConnectTimeout time.Duration `salt:"ssh_connect_timeout"`
	LoginTimeout   time.Duration `salt:"wait_for_passwd_timeout"`

	ProviderTimeout  time.Duration `salt:"wait_for_ip_timeout"`
	PollInterval     time.Duration `salt:"wait_for_ip_interval"`
	CloudInitTimeout time.Duration `salt:"wait_for_cloud_init_timeout"`
	MinionTimeout    time.Duration `salt:"wait_for_minion_timeout"`
	NetworkTimeout   time.Duration `salt:"wait_for_network_timeout"`
	ListingLag       time.Duration `salt:"listing_lag"`
}

const (
	onFailureDestroy = "destroy"
	firstUse         = "first-use"
)

func optionsOf(settings *value.Map, kind Kind) (options, error) {
	o := options{
		Deploy: true, RemoveMinion: true, Port: 22, ListingLag: kind.ListingLag,
		ProviderTimeout: 10 * time.Minute, PollInterval: 3 * time.Second,
		CloudInitTimeout: 10 * time.Minute, MinionTimeout: time.Minute, NetworkTimeout: 10 * time.Second,
	}
	if err := value.Decode(settings, &o); err != nil {
		return o, err
	}
	if given, _ := settings.Get("ssh_gateway"); given == value.Bool(false) {
		o.Gateway = ""
	}
	if o.Port < 1 || o.Port > 65535 {
		return o, value.Errorf(settings.Pos("ssh_port"), "ssh_port must be between 1 and 65535")
	}
	return o, cmp.Or(
		oneOf(settings, "on_failure", o.OnFailure, "keep", onFailureDestroy),
		oneOf(settings, "ssh_host_key_check", o.HostKeyCheck, "verify", firstUse),
		oneOf(settings, "userdata_template", o.UserDataTemplate, "jinja", "False", "false"),
		oneOf(settings, "ssh_interface", o.Interface, "public", "public_ips", "private", "private_ips"),
	)
}

func oneOf(settings *value.Map, name, given string, allowed ...string) error {
	if given == "" || slices.Contains(allowed, given) {
		return nil
	}
	return value.Errorf(settings.Pos(name), "%s must be one of %s", name, strings.Join(allowed, ", "))
}

// acceptedSettings are read elsewhere, or mean nothing for a static minion that arrives over SSH.
const acceptedSettings = `minion grains enable_cloud_grains use_fqdn domain name location
	tty tmp_dir keep_tmp display_ssh_output delete_sshkeys ssh_timeout ssh_connect_wait wait_for_passwd_maxtries
	wait_for_ip_interval_multiplier wait_for_fun_timeout deploy_command sync_after_install keysize file_transport
	force_minion_config master_finger master_sign_pub_file bootstrap_delay salt_interface make_minion master`

// unsupportedSettings would change the result, so they are refused unless they are switched off.
const unsupportedSettings = `make_master make_syndic use_winrm win_installer win_username win_password gateway`

// checkSettings refuses misspelt and unsupported settings, and returns warnings about unknown ones.
func checkSettings(settings *value.Map, kind Kind, strict bool) ([]string, error) {
	for name := range strings.FieldsSeq(unsupportedSettings) {
		if given, ok := settings.Get(name); ok && value.Truthy(given) {
			return nil, value.Errorf(settings.Pos(name), "%s is not supported; remove it", name)
		}
	}
	if given, _ := settings.Get("make_minion"); given == value.Bool(false) {
		return nil, value.Errorf(settings.Pos("make_minion"), "make_minion: False is not supported; use deploy: False")
	}
	return value.CheckNames(settings, knownSettings(kind), strict)
}

func knownSettings(kind Kind) []string {
	return slices.Concat(value.Names(options{}), kind.Settings, strings.Fields(acceptedSettings), strings.Fields(unsupportedSettings))
}
