package ec2

import (
	"slices"
	"strings"

	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

// meaninglessSettings change nothing here. A terminating instance never blocks its name, the SDK fixes
// the API's version and does not repeat requests, and the rest belong to what is refused.
const meaninglessSettings = `rename_on_destroy ec2_api_version aws_max_retries
	wait_for_spot_timeout wait_for_spot_interval wait_for_spot_interval_multiplier wait_for_spot_max_failures
	win_deploy_auth_retries win_deploy_auth_retry_delay winrm_port winrm_verify_ssl`

type machineSettings struct {
	ownWaySettings
	Size           string      `salt:"size"`
	Image          string      `salt:"image"`
	KeyName        string      `salt:"keyname"`
	Zone           string      `salt:"availability_zone"`
	SubnetID       string      `salt:"subnetid"`
	SubnetName     string      `salt:"subnetname"`
	PublicIP       *bool       `salt:"public_ip,associate_public_ip_address"`
	Interfaces     value.Entry `salt:"network_interfaces"`
	IAMProfile     string      `salt:"iam_profile"`
	Tenancy        string      `salt:"tenancy"`
	PlacementGroup string      `salt:"placementgroup"`
	EBSOptimized   *bool       `salt:"ebs_optimized"`
	Protected      bool        `salt:"termination_protection"`
	Mappings       value.Entry `salt:"block_device_mappings"`
	DeleteRoot     *bool       `salt:"del_root_vol_on_destroy"`
	DeleteVolumes  *bool       `salt:"del_all_vols_on_destroy"`

	// These are read to be refused.
	Spot        value.Value `salt:"spot_config"`
	SSMDocument value.Value `salt:"ssm_document"`
	InstanceID  value.Value `salt:"instance_id"`
	Least       int         `salt:"min_instance"`
	Most        int         `salt:"max_instance"`

	// These belong to the lifecycle, but decide whether a login could work.
	Host         string `salt:"ssh_host"`
	HostKeyCheck string `salt:"ssh_host_key_check"`
}

// ownWaySettings are those that other drivers have too, but that mean more at EC2.
type ownWaySettings struct {
	Root       value.Entry `salt:"root_volume,root_disk,root_volume_size,root_disk_size,root_size,disk_size"`
	Volumes    value.Entry `salt:"volumes"`
	Groups     value.Entry `salt:"securitygroup"`
	GroupIDs   value.Entry `salt:"securitygroupid"`
	GroupNames value.Entry `salt:"securitygroupname"`
}

// machine is a machine's settings, read.
type machine struct {
	settings   machineSettings
	origin     translate.Origin
	profile    translate.Profile
	interfaces []networkInterface
}

func readMachine(settings *value.Map) (m machine, err error) {
	m.settings = machineSettings{Least: 1, Most: 1}
	if m.origin, err = translate.Decode(settings, &m.settings); err != nil {
		return m, err
	}
	common := settings.Clone()
	for _, name := range value.Names(ownWaySettings{}) {
		common.Delete(name)
	}
	if m.profile, err = translate.ReadProfile(common, tagSeparator); err != nil {
		return m, err
	}
	if len(m.profile.Volumes) > 0 || m.profile.Root != nil {
		return m, value.Errorf(slices.Concat(m.profile.Volumes, present(m.profile.Root))[0].Pos, "at EC2, disks are declared under volumes; move this one there")
	}
	return m, m.readInterfaces()
}

func present[T any](item *T) []T {
	if item == nil {
		return nil
	}
	return []T{*item}
}

func (m machine) refuseUnsupported() error {
	switch s := m.settings; {
	case isOn(s.Spot):
		return m.origin.Errorf("spot_config", "spot_config is not supported; remove it to get an on-demand instance")
	case isOn(s.SSMDocument):
		return m.origin.Errorf("ssm_document", "ssm_document is not supported; remove it, and associate the document from the created event")
	case isOn(s.InstanceID):
		return m.origin.Errorf("instance_id", "instance_id is not supported; take over a running instance with `natron cloud --adopt ID`")
	case s.Least != 1:
		return m.origin.Errorf("min_instance", "min_instance must be 1, since a name is one machine; list several names or use a map")
	case s.Most != 1:
		return m.origin.Errorf("max_instance", "max_instance must be 1, since a name is one machine; list several names or use a map")
	case !slices.Contains([]string{"", "default", "dedicated", "host"}, s.Tenancy):
		return m.origin.Errorf("tenancy", "tenancy must be default, dedicated or host")
	}
	return nil
}

func isOn(setting value.Value) bool { return setting != nil && value.Truthy(setting) }

// decodeItem reads one mapping of a list, in which no unknown name may be passed over.
func decodeItem(item value.Entry, what string, into any) error {
	fields, ok := item.Value.(*value.Map)
	if !ok {
		return value.Errorf(item.Pos, "%s must be a mapping, not %s", what, item.Value.TypeName())
	}
	_, err := translate.DecodeClosed(fields, item.Pos, what, into)
	return err
}

// namesIn returns the items of some settings. They are not split at commas, which a name may hold.
func namesIn(entries ...value.Entry) (names []translate.Word, err error) {
	for _, entry := range entries {
		for _, item := range entry.Items() {
			text, ok := item.Text()
			if !ok {
				return nil, value.Errorf(item.Pos, "each item of %s must be a name or an id, not %s", entry.KeyText(), item.Value.TypeName())
			}
			if text = strings.TrimSpace(text); text != "" {
				names = append(names, translate.Word{Text: text, Pos: item.Pos})
			}
		}
	}
	return names, nil
}
