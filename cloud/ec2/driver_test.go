package ec2_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/ec2"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakeec2"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	small = "size: t3.micro\nimage: ami-ubuntu\n"
	// extras is all that a profile can have made beside the instance.
	extras = `
root_volume: 20GB
volumes: [{size: 2, device: /dev/sdh, type: gp3, tags: {Use: logs}}, {size: 1GB, keep: True}]
firewall: {inbound: [22, 22, icmp, {port: 80-90, from: 192.0.2.0/24}], outbound: [{port: 443, to: 192.0.2.0/24}]}
tag: {Team: shop}
`
)

func start(t *testing.T, options fakecloud.Options) (*fakeec2.Fake, *drivertest.Account) {
	t.Parallel()
	fake := fakeec2.Start(t, options)
	return fake, drivertest.Open(t, ec2.Kind(), fake.Provider(), drivertest.Environment(t))
}

// sent returns the parameters of each request for an action, as lines of NAME=VALUE.
func sent(fake *fakeec2.Fake, action string) (requests []string) {
	for _, request := range fake.Requests() {
		if form := fakeec2.FormOf(request); form.Get("Action") == action {
			lines := []string{""}
			for name := range form {
				lines = append(lines, name+"="+form.Get(name))
			}
			slices.Sort(lines)
			requests = append(requests, strings.Join(lines, "\n")+"\n")
		}
	}
	return requests
}

// wantLeft compares what exists with a text such as "server web-1, volume /dev/sda1, key".
func wantLeft(t *testing.T, fake *fakeec2.Fake, want string) {
	t.Helper()
	var left []string
	for _, item := range fake.Inventory() {
		if strings.HasPrefix(item.Name, "natron-") {
			item.Name = ""
		}
		left = append(left, strings.TrimSpace(string(item.Kind)+" "+item.Name))
	}
	if got := strings.Join(left, ", "); got != want {
		t.Errorf("left: %s\nwant: %s", got, want)
	}
}

// failFirst gives the first request for an action a fault.
func failFirst(fake *fakeec2.Fake, fault fakecloud.Fault, action string) {
	var met atomic.Bool
	fake.SetHooks(fakecloud.Hooks{Before: func(request fakecloud.Request) fakecloud.Fault {
		if fakeec2.ActionOf(request) == action && !met.Swap(true) {
			return fault
		}
		return fakecloud.NoFault
	}})
}

func plannedServer(order cloud.Order) *pb.Resource {
	return cloud.Order{Made: order.Plan.GetResources()}.Server()
}

func TestPassesTheDriverSuite(t *testing.T) {
	t.Parallel()
	for name, profile := range map[string]string{
		"small":     small,
		"full":      small + extras,
		"Graviton":  "{size: t4g.small, image: ubuntu/images/*, del_root_vol_on_destroy: False}",
		"private":   small + "subnetid: subnet-app-b\nsecuritygroupname: ssh\nssh_interface: private_ips",
		"two disks": "{size: t2.micro, image: golden}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := fakeec2.Start(t, fakecloud.Options{})
			t.Cleanup(func() { wantLeft(t, fake, "") })
			drivertest.Suite{Kind: ec2.Kind(), Provider: fake.Provider(), Profile: profile, Env: drivertest.Environment(t)}.Run(t)
		})
	}
}

func TestSaltsSettingsReachTheLaunch(t *testing.T) {
	for name, c := range map[string]struct{ profile, launch string }{
		"placement": {
			"availability_zone: eu-west-1b\ntenancy: dedicated\nplacementgroup: near\nebs_optimized: True\ntermination_protection: True\niam_profile: web",
			"Placement.AvailabilityZone=eu-west-1b Placement.Tenancy=dedicated Placement.GroupName=near EbsOptimized=true DisableApiTermination=true IamInstanceProfile.Name=web",
		},
		"profile by ARN": {"iam_profile: arn:aws:iam::1:instance-profile/web", "IamInstanceProfile.Arn=arn:aws:iam::1:instance-profile/web"},
		"groups":         {"securitygroup: [web, ssh]\nsecuritygroupid: sg-ssh", "SecurityGroupId.1=sg-ssh SecurityGroupId.2=sg-web"},
		"subnet by name": {
			"subnetname: app\navailability_zone: eu-west-1b\nsecuritygroup: ssh\nssh_interface: private_ips", "SubnetId=subnet-app-b SecurityGroupId.1=sg-private-ssh",
		},
		"public address": {
			"subnetid: subnet-app-a\nsecuritygroup: ssh\npublic_ip: True",
			"NetworkInterface.1.AssociatePublicIpAddress=true NetworkInterface.1.SubnetId=subnet-app-a NetworkInterface.1.SecurityGroupId.1=sg-private-ssh",
		},
		"interfaces": {`
ssh_interface: private_ips
network_interfaces:
  - {DeviceIndex: 1, NetworkInterfaceId: eni-1}
  - DeviceIndex: 0
    SubnetId: subnet-app-a
    SecurityGroupId: [sg-private-ssh]
    allocate_new_eip: False
    PrivateIpAddresses: [{Primary: True, PrivateIpAddress: 198.51.100.7}]`,
			"NetworkInterface.1.DeviceIndex=0 NetworkInterface.1.DeleteOnTermination=true NetworkInterface.1.PrivateIpAddresses.1.PrivateIpAddress=198.51.100.7 " +
				"NetworkInterface.2.NetworkInterfaceId=eni-1",
		},
		"mappings": {`
block_device_mappings:
  - {DeviceName: /dev/xvda, Ebs.VolumeSize: 30, Ebs.VolumeType: gp3}
  - {DeviceName: /dev/sdb, VirtualName: ephemeral0}
  - {DeviceName: /dev/sdf, Ebs: {SnapshotId: snap-1, DeleteOnTermination: False}}
volumes: [{size: 10, type: io2, iops: 500, encrypted: True, kmskeyid: alias/disks}]`,
			"BlockDeviceMapping.1.DeviceName=/dev/sda1 BlockDeviceMapping.1.Ebs.VolumeSize=30 BlockDeviceMapping.1.Ebs.DeleteOnTermination=true " +
				"BlockDeviceMapping.2.Ebs.SnapshotId=snap-1 BlockDeviceMapping.2.Ebs.DeleteOnTermination=false BlockDeviceMapping.3.DeviceName=/dev/sdg " +
				"BlockDeviceMapping.3.Ebs.Iops=500 BlockDeviceMapping.3.Ebs.Encrypted=true BlockDeviceMapping.3.Ebs.KmsKeyId=alias/disks " +
				"BlockDeviceMapping.4.VirtualName=ephemeral0",
		},
		"kept volumes": {
			"del_all_vols_on_destroy: False\nvolumes: [{size: 1, device: /dev/sdf}, {size: 1, keep: False}]",
			"BlockDeviceMapping.1.Ebs.DeleteOnTermination=true BlockDeviceMapping.2.Ebs.DeleteOnTermination=false BlockDeviceMapping.3.Ebs.DeleteOnTermination=true",
		},
		"tags": {"tag: {Name: other, 'a:b=c': 007&<}", "TagSpecification.1.Tag.1.Value=web-1 TagSpecification.1.Tag.2.Key=a:b=c TagSpecification.1.Tag.2.Value=007&<"},
	} {
		t.Run(name, func(t *testing.T) {
			fake, account := start(t, fakecloud.Options{})
			account.Create("web-1", small+c.profile)
			for parameter := range strings.FieldsSeq(c.launch) {
				testenv.WantText(t, sent(fake, "RunInstances")[0], "\n"+parameter+"\n")
			}
		})
	}
}

func TestOwnGroupHasExactlyTheDeclaredRulesEvenIfAnAnswerIsLost(t *testing.T) {
	for _, action := range []string{"AuthorizeSecurityGroupIngress", "RevokeSecurityGroupEgress", "AuthorizeSecurityGroupEgress", "ImportKeyPair"} {
		t.Run(action, func(t *testing.T) {
			fake, account := start(t, fakecloud.Options{})
			failFirst(fake, fakecloud.LostReply, action)
			account.Create("web-1", small+extras)
			const want = "in [{tcp 22 22 0.0.0.0/0} {tcp 22 22 ::/0} {icmp -1 -1 0.0.0.0/0} {icmpv6 -1 -1 ::/0} {tcp 80 90 192.0.2.0/24}] out [{tcp 443 443 192.0.2.0/24}]"
			if got := fake.Inventory(fakecloud.Firewall)[0].State; got != want {
				t.Errorf("the rules are %s", got)
			}
			testenv.WantText(t, fmt.Sprint(fake.Inventory(fakecloud.Volume)[1].Tags), "Team=shop", "Use=logs", "Name=web-1")
		})
	}
}

func TestRepeatedLaunchMakesOneInstance(t *testing.T) {
	for _, fault := range []fakecloud.Fault{fakecloud.LostReply, fakecloud.LateError, fakecloud.ServerError, fakecloud.Throttled} {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			fake, account := start(t, fakecloud.Options{})
			failFirst(fake, fault, "RunInstances")
			account.Create("web-1", small)
			if launches := sent(fake, "RunInstances"); len(launches) != 2 || launches[0] != launches[1] {
				t.Errorf("want the same launch twice: %q", launches)
			}
			wantLeft(t, fake, "server web-1, volume /dev/sda1, key")
		})
	}
}

func TestLaunchAfterARestartIsUnsureAndARerunGetsANewInstance(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	order, first := account.Create("web-1", small)
	order.UserData = []byte("built again")
	if _, err := account.Make(t.Context(), order, plannedServer(order)); !errors.Is(err, cloud.ErrUnsure) {
		t.Errorf("a used token with other user data: %v", err)
	}
	wantLeft(t, fake, "server web-1, volume /dev/sda1, key")

	account.Destroy(order.Server())
	order.UserData, order.Made = nil, nil
	if again := account.MakeAll(order); again.Server().GetId() == first.GetId() {
		t.Error("the rerun was given the terminated instance")
	}
}

func TestNewInstanceIsUnknownAndThenUnlistedBeforeItShows(t *testing.T) {
	fake, account := start(t, fakecloud.Options{Manual: true})
	fake.AddKey("fleet", drivertest.Line(account.LoginKey))
	order := account.MakeAll(account.Order("web-1", small+"keyname: fleet"))
	if err := account.Boot(t.Context(), order); !errors.Is(err, cloud.ErrGone) {
		t.Errorf("Boot just after the launch: %v", err)
	}
	fake.Advance(2)
	if err := account.Boot(t.Context(), order); !errors.Is(err, cloud.ErrBusy) {
		t.Errorf("Boot while it is pending: %v", err)
	}
	if listed := testenv.Must(account.List(t.Context(), cloud.Full)); len(listed) > 0 {
		t.Errorf("listed already: %v", listed)
	}
	fake.Advance(4)
	account.Start(order)
	if owned := testenv.Must(account.Owned(t.Context(), order.Owner, "")); len(owned) != 2 {
		t.Errorf("want the instance and its root volume: %v", owned)
	}
}

func TestFailuresOfALaunchSayTheCause(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.SetFate("greedy", fakecloud.OverQuota)
	for name, c := range map[string][]string{"greedy": {small, "VcpuLimitExceeded", "quota"}, "huge": {"{size: p5.48xlarge, image: ami-ubuntu}", "capacity", "another size"}} {
		order := account.Order(name, c[0])
		order.Plan = testenv.Must(account.Resolve(t.Context(), order))
		_, err := account.Make(t.Context(), order, plannedServer(order))
		if drivertest.Says(t, err, c[1:]...); errors.Is(err, cloud.ErrUnsure) {
			t.Errorf("%s: a refusal is taken as unsure", name)
		}
	}
	if launches := len(sent(fake, "RunInstances")); launches != 2 {
		t.Errorf("two refused launches took %d requests", launches)
	}

	fake.SetFate("doomed", fakecloud.FallsBack)
	order := account.MakeAll(account.Order("doomed", small))
	fake.Advance(20)
	drivertest.Says(t, account.Boot(t.Context(), order), "ended the instance", "Volume limit exceeded")
}

func TestProtectedInstanceIsNotTerminated(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	order, _ := account.Create("web-1", small+"termination_protection: True")
	drivertest.Says(t, account.Delete(t.Context(), order.Server()), "--no-disable-api-termination", order.Server().GetId())
	wantLeft(t, fake, "server web-1, volume /dev/sda1, key")
}

func TestVolumeThatNatronDidNotMakeIsNeverDeletedByIt(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	server := &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Id: fake.AddServer("salt-1")}
	root := account.Await(server, pb.InstanceState_INSTANCE_STATE_RUNNING).GetParts()[0]
	fake.Reattach(root.GetId(), server.GetId())
	account.Destroy(server, root)
	wantLeft(t, fake, "volume /dev/sda1, volume /dev/sdf")
}

func TestListingReadsEveryPagePastTerminatedInstances(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	var ids []string
	for n := range 20 {
		ids = append(ids, fake.AddServer(fmt.Sprint("salt-", n)))
	}
	for _, id := range ids[:15] {
		testenv.Must(id, account.Delete(t.Context(), &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Id: id}))
	}
	order, _ := account.Create("web-1", small)
	fake.Advance(20)
	var names []string
	for _, instance := range testenv.Must(account.List(t.Context(), cloud.Full)) {
		names = append(names, instance.GetName())
	}
	if got := strings.Join(names, " "); got != "salt-15 salt-16 salt-17 salt-18 salt-19 web-1" {
		t.Errorf("listed: %s", got)
	}
	if owned := testenv.Must(account.Owned(t.Context(), order.Owner, "")); len(owned) != 3 {
		t.Errorf("want the key, the volume and the instance, after many empty pages: %v", owned)
	}
}

func TestWhatIsNotTheAPIsAnswerIsNeverAnEmptyListingOrAGoneInstance(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		status     int
		body, says string
	}{
		"a login page":  {http.StatusOK, "<html><body>Log in</body></html>", "Log in"},
		"a web server":  {http.StatusNotFound, "404 page not found", "check endpoint"},
		"a cut answer":  {http.StatusOK, "<DescribeInstancesResponse><reservationSet><item>", "check endpoint"},
		"endless pages": {http.StatusOK, "<DescribeInstancesResponse><nextToken>a</nextToken></DescribeInstancesResponse>", translate.ErrPagingLoop.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}))
			defer server.Close()
			account := drivertest.Open(t, ec2.Kind(), "{id: a, key: b, endpoint: '"+server.URL+"'}", drivertest.Environment(t))
			looked := make(chan error)
			go func() {
				_, err := account.Exists(t.Context(), &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Id: "i-1"})
				looked <- err
			}()
			_, err := account.List(t.Context(), cloud.Full)
			drivertest.Says(t, err, c.says)
			drivertest.Says(t, <-looked, c.says)
		})
	}
}

func TestSavedVolumeIsNotDeletedAndAUsersTagIsNoMark(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	order, instance := account.Create("web-1", small+"tag: {natron: keep}")
	fake.Advance(10)
	if owned := testenv.Must(account.Owned(t.Context(), order.Owner, "")); len(owned) != 3 || slices.ContainsFunc(owned, (*pb.Resource).GetKeep) {
		t.Errorf("owned: %v", owned)
	}
	root := instance.GetParts()[0]
	fake.Detach(root.GetId())
	if err := account.Delete(t.Context(), root); !errors.Is(err, cloud.ErrGone) || len(sent(fake, "DeleteVolume")) > 0 {
		t.Errorf("it was not left alone: %v", err)
	}
}
