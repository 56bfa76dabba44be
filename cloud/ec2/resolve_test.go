package ec2_test

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakeec2"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestImageIsTheNewestTrustedOneThatTheSizeRunsAndBringsItsUser(t *testing.T) {
	_, account := start(t, fakecloud.Options{})
	for profile, want := range map[string]string{
		"{size: t3.micro, image: '*noble*'}":     "ami-ubuntu x86_64 ubuntu",
		"{size: T4G.micro, image: '*noble*'}":    "ami-graviton arm64 ubuntu",
		"{size: t2.micro, image: al2023-*}":      "ami-amazon x86_64 ec2-user",
		"{size: t3.micro, image: ami-debian}":    "ami-debian x86_64 admin",
		"{size: t3.micro, image: ami-lookalike}": "ami-lookalike x86_64 ubuntu",
	} {
		plan := testenv.Must(account.Plan(profile))
		if got := plan.GetImage() + " " + plan.GetArch() + " " + plan.GetLoginUsers()[0]; got != want {
			t.Errorf("%s: got %s, want %s", profile, got, want)
		}
	}
}

func TestProfileThatCannotWorkIsRefusedAtItsLineBeforeAnyWrite(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.AddKey("fleet", drivertest.Line(drivertest.NewKey(t)))
	account.Refuses("image: ami-ubuntu", "size is not set")
	account.Refuses("size: t3.micro", "image is not set")
	account.Refuses("size: t3.mikro", "profile:1", "no size", "t3.micro")
	account.Refuses("size: t4g.small\nimage: ami-ubuntu", "profile:2", "is for x86_64", "t4g.small is arm64", "try t3.small")
	account.Refuses("size: t3.micro\nimage: ami-missing", "profile:2", "check location")
	account.Refuses("size: t3.micro\nimage: '*20261231'", "profile:2", "set owner")
	account.Refuses("size: t3.micro\nimage: ami-windows", "profile:2", "Windows")
	for setting, says := range map[string]string{
		"spot_config: {spot_price: 0.1}":                "spot_config is not supported",
		"ssm_document: join":                            "ssm_document is not supported",
		"instance_id: i-1":                              "--adopt",
		"max_instance: 3":                               "max_instance must be 1",
		"tenancy: shared":                               "dedicated",
		"ebs_optimized: maybe":                          "True or False",
		"tag: {'aws:x': y}":                             "reserved",
		"tag: {'natron:role': y}":                       "Natron's own",
		"keyname: feet":                                 "try fleet",
		"ssh_host_key_check: first-use\nkeyname: fleet": "private_key",

		"availability_zone: eu-west-1z":                         "try eu-west-1a",
		"availability_zone: eu-west-1b\nsubnetid: subnet-app-a": "is in eu-west-1a",
		"subnetname: app":                                       "more than one subnet",
		"subnetid: subnet-other":                                "no subnet in eu-west-1",
		"subnetid: subnet-app-a":                                "ssh_interface: private_ips",
		"securitygroupid: sg-private-ssh":                       "no security group in vpc-default",
		"securitygroup: web":                                    "shut out SSH",
		"firewall: [443]":                                       "shut out SSH",
		"firewall: [22, {port: 23, action: drop}]":              "only rules that accept",

		"network_interfaces: [{allocate_new_eip: True}]":                      "allocate_new_eip is not supported",
		"network_interfaces: [{SubnetID: x}]":                                 `did you mean "SubnetId"`,
		"network_interfaces: [{DeviceIndex: 1}]":                              "one of them 0",
		"network_interfaces: [eth0]":                                          "must be a mapping",
		"network_interfaces: [{AssociatePublicIpAddress: True}, {}]":          "several interfaces",
		"network_interfaces: [{NetworkInterfaceId: eni-1}]\nsecuritygroup: a": "its own security groups",

		"volumes: [{volume_id: vol-1, device: /dev/sdf}]":                     "volume_id is not supported",
		"volumes: [{device: /dev/sdf}]":                                       "needs a size or a snapshot",
		"volumes: [{size: 1, type: ssd}]":                                     "gp3",
		"volumes: [{size: 1, type: io1}]":                                     "needs iops",
		"volumes: [{size: 1, filesystem: xfs}]":                               "unknown setting",
		"volumes: [{size: 1, device: 'C:'}]":                                  "not a device",
		"volumes: [{size: 1, device: /dev/sdf}, {size: 1, device: xvdf}]":     "declared twice",
		"extra_volumes: [20GB]":                                               "under volumes",
		"block_device_mappings: [{DeviceName: /dev/sda1, Ebs.VolumeSize: 4}]": "at least 8 GB",
	} {
		account.Refuses(small+setting, "profile:3", says)
	}
	for _, request := range fake.Requests() {
		if action := fakeec2.ActionOf(request); !strings.HasPrefix(action, "Describe") {
			t.Errorf("a refused profile sent %s", action)
		}
	}
}

func TestNoticesSayWhatMaySurprise(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.AddKey("own", drivertest.Line(account.LoginKey))
	fake.AddKey("other", drivertest.Line(drivertest.NewKey(t)))
	for setting, want := range map[string]string{
		"keyname: own\nsecuritygroup: ssh":                        "",
		"deploy: False":                                           "",
		"keyname: own":                                            "admits only its own members",
		"keyname: other\nsecuritygroup: ssh":                      "cloud-init adds that",
		"volumes: [10]\ndeploy: False":                            "which Salt did not do",
		"tag: {Name: x}\ndeploy: False":                           "the tag Name is not used",
		"subnetid: subnet-app-a\nsecuritygroup: ssh\nssh_host: h": "admits SSH only from 198.51.100.0/24",
	} {
		notices := strings.Join(testenv.Must(account.Plan(small+setting)).GetNotices(), "\n")
		if !strings.Contains(notices, want) || (want == "") != (notices == "") {
			t.Errorf("%q: got the notices %q, want %q", setting, notices, want)
		}
	}
}
