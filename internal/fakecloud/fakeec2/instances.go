package fakeec2

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

const (
	pending      = "pending"
	running      = "running"
	stopping     = "stopping"
	stopped      = "stopped"
	shuttingDown = "shutting-down"
	terminated   = "terminated"
)

type instance struct {
	resource
	image               *image
	size, state, reason string
	// token and request are those of the launch.
	token, request      string
	protected, isPublic bool
	publicIP, privateIP string
	groups              []*group
	volumes             []*volume
	machine             *fakecloud.Machine
	spec                fakecloud.Spec
}

func (i *instance) describe() markup {
	var attached []*volume
	if i.state != pending {
		attached = slices.DeleteFunc(slices.Clone(i.volumes), func(v *volume) bool { return v.holder != i })
	}
	return el("instanceId", i.id) + el("imageId", i.image.id) + el("instanceType", i.size) + el("architecture", i.image.architecture) +
		el("instanceState", el("name", i.state)) + el("stateReason", el("message", i.reason)) + el("rootDeviceName", i.image.devices[0]) +
		el("ipAddress", i.publicIP) + el("privateIpAddress", i.privateIP) + i.tagSet() +
		set("blockDeviceMapping", attached, func(v *volume) markup { return el("deviceName", v.device) + el("ebs", v.attachment()) })
}

func (i *instance) reservation() markup { return el("instancesSet", el("item", i.describe())) }

func (f *Fake) describeInstances(c call) {
	listing[*instance]{
		set: "reservationSet", idParameter: "InstanceId", notFound: "InvalidInstanceID.NotFound", maxResults: 1000, describe: (*instance).reservation,
	}.answer(c, f.instances)
}

func (f *Fake) runInstances(c call) {
	i := &instance{token: c.get("ClientToken"), request: c.form.Encode(), protected: c.get("DisableApiTermination") == "true"}
	if earlier := fakecloud.Find(f.instances, func(other *instance) bool { return other.token == i.token && i.token != "" }); earlier != nil {
		if earlier.request == i.request {
			c.reply(earlier.reservation())
		} else {
			c.refuse("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
		}
		return
	}
	tags := c.tagsFor("instance")
	if !f.chooseSystem(c, i) || !f.connect(c, i) || !chooseVolumes(c, i) {
		return
	}
	if f.FateOf(tags["Name"]) == fakecloud.OverQuota {
		c.refuse("VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit allows.")
		return
	}
	for _, v := range i.volumes {
		f.create(&v.resource, "vol", c.region, c.tagsFor("volume"))
	}
	f.create(&i.resource, "i", c.region, tags)
	f.admit(i)
	c.reply(i.reservation())
}

func (f *Fake) admit(i *instance) {
	i.machine, i.privateIP = f.NewMachine(), f.Lease(fakecloud.PrivateRange)
	i.spec.Name, i.spec.Arch = i.tags["Name"], strings.Replace(i.image.architecture, "x86_64", "amd64", 1)
	f.instances, f.volumes = append(f.instances, i), append(f.volumes, i.volumes...)
	f.start(i)
}

// chooseSystem, like the other parts of a launch, refuses the request if it returns false.
func (f *Fake) chooseSystem(c call, i *instance) (ok bool) {
	size, ok := find(c, sizes(), c.get("InstanceType"), "InvalidParameterValue")
	if !ok {
		return false
	}
	if i.image, ok = find(c, images(), c.get("ImageId"), "InvalidAMIID.NotFound"); !ok {
		return false
	}
	userData, err := base64.StdEncoding.DecodeString(c.get("UserData"))
	switch key := f.keyCalled(c, c.get("KeyName")); {
	case c.get("MinCount") != "1" || c.get("MaxCount") != "1" || len(i.token) > 64:
		c.refuse("InvalidParameterValue", "The counts or the client token are not valid.")
	case err != nil || len(userData) > 16<<10:
		c.refuse("InvalidUserData.Malformed", "User data must be at most 16384 bytes, in base64.")
	case !slices.Contains(size.architectures, i.image.architecture):
		c.refuse("InvalidParameterValue", "The architecture of the instance type does not match that of the AMI.")
	case c.form.Has("KeyName") && (key == nil || !key.known):
		c.refuse("InvalidKeyPair.NotFound", "The key pair '%s' does not exist", c.get("KeyName"))
	case size.id == soldOut:
		c.fail(http.StatusInternalServerError, "InsufficientInstanceCapacity", "We currently do not have sufficient "+size.id+" capacity.")
	default:
		if i.size, i.spec.UserData = size.id, userData; key != nil {
			i.spec.Keys = []string{key.public}
		}
		return true
	}
	return false
}

func (f *Fake) connect(c call, i *instance) bool {
	primary, interfaces := c, c.members("NetworkInterface")
	if len(interfaces) > 0 {
		if primary = interfaces[0]; c.form.Has("SubnetId") || c.form.Has("SecurityGroupId.1") {
			c.refuse("InvalidParameterCombination", "Network interfaces and an instance-level subnet or security groups may not be specified on the same request")
			return false
		}
	}
	subnet, ok := find(c, subnets(), cmp.Or(primary.get("SubnetId"), "subnet-default-a"), "InvalidSubnetID.NotFound")
	if !ok {
		return false
	}
	for _, id := range primary.list("SecurityGroupId") {
		g, ok := find(c, f.groups, id, "InvalidGroup.NotFound")
		if !ok {
			return false
		}
		if i.groups = append(i.groups, g); g.vpc != subnet.vpc {
			c.refuse("InvalidParameter", "Security group %s and subnet %s belong to different networks.", id, subnet.id)
			return false
		}
	}
	asked := primary.get("AssociatePublicIpAddress")
	i.isPublic = len(interfaces) <= 1 && (asked == "true" || asked == "" && subnet.public)
	return true
}

func chooseVolumes(c call, i *instance) bool {
	for n, device := range i.image.devices {
		i.volumes = append(i.volumes, &volume{device: device, gb: "8", holder: i, goesWithIt: n == 0})
	}
	for _, mapping := range c.members("BlockDeviceMapping") {
		device := mapping.get("DeviceName")
		v := fakecloud.Find(i.volumes, func(v *volume) bool { return v.device == device })
		switch {
		case mapping.form.Has("NoDevice") || mapping.form.Has("VirtualName"):
			fakecloud.Remove(&i.volumes, v)
			continue
		case v == nil && !mapping.form.Has("Ebs.VolumeSize") && !mapping.form.Has("Ebs.SnapshotId"):
			c.refuse("MissingParameter", "The request must contain the parameter size or snapshotId")
			return false
		case v == nil:
			v = &volume{device: device, gb: "8", holder: i}
			i.volumes = append(i.volumes, v)
		}
		v.gb, v.goesWithIt = cmp.Or(mapping.get("Ebs.VolumeSize"), v.gb), mapping.get("Ebs.DeleteOnTermination") == "true"
	}
	return true
}

func (f *Fake) start(i *instance) {
	i.state = pending
	switch fate := f.FateOf(i.spec.Name); fate {
	case fakecloud.StaysStarting:
	case fakecloud.FallsBack:
		f.Later(3, func() {
			i.reason = "Client.VolumeLimitExceeded: Volume limit exceeded"
			f.end(i)
		})
	default:
		i.spec.Dead = fate == fakecloud.NeverAnswers
		i.machine.Start(i.spec, 3, func(address string) { f.run(i, address) })
	}
}

// run gives a real guest's address to the public side, or else to the private one.
func (f *Fake) run(i *instance, address string) {
	if i.state != pending {
		return
	}
	if i.state = running; i.isPublic {
		i.publicIP = cmp.Or(address, f.Lease(fakecloud.PublicRange))
	} else {
		i.privateIP = cmp.Or(address, i.privateIP)
	}
}

func (f *Fake) onInstance(handle func(call, *instance)) func(call) {
	return func(c call) {
		if i, ok := find(c, f.instances, c.get("InstanceId.1"), "InvalidInstanceID.NotFound"); ok {
			handle(c, i)
		}
	}
}

// expect answers a power action, which works in only one state.
func (i *instance) expect(c call, state string) bool {
	if i.state == state {
		c.reply()
	} else {
		c.refuse("IncorrectInstanceState", "The instance '%s' is not in a state from which it can do this.", i.id)
	}
	return i.state == state
}

func (f *Fake) startAgain(c call, i *instance) {
	if i.expect(c, stopped) {
		f.start(i)
	}
}

func (f *Fake) stop(c call, i *instance) {
	if !i.expect(c, running) {
		return
	}
	i.state, i.publicIP = stopping, ""
	i.machine.Stop()
	f.Later(3, func() {
		if i.state == stopping {
			i.state = stopped
		}
	})
}

// reboot shows nowhere in the API.
func reboot(c call, i *instance) { i.expect(c, running) }

func (f *Fake) terminate(c call, i *instance) {
	if i.protected {
		c.refuse("OperationNotPermitted", "The instance '%s' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.", i.id)
		return
	}
	if i.state != shuttingDown && i.state != terminated {
		f.end(i)
	}
	c.reply()
}

// end leaves the instance listed, and lets go of its groups only some time later.
func (f *Fake) end(i *instance) {
	i.state = shuttingDown
	i.machine.Close()
	f.Later(3, func() {
		i.state, i.publicIP, i.privateIP = terminated, "", ""
		for _, v := range i.volumes {
			if v.holder = nil; v.goesWithIt {
				f.discard(v)
			}
		}
		f.Later(3, func() { i.groups = nil })
	})
}

// AddServer adds an Ubuntu instance as Salt leaves one: named by its tag, with a root volume that goes
// with it and a data volume that does not. It returns when the instance is listed, and runs shortly.
func (f *Fake) AddServer(name string, keys ...string) (id string) {
	f.Locked(func() {
		i := &instance{image: images()[0], size: "t3.micro", isPublic: true, spec: fakecloud.Spec{Keys: keys}}
		i.volumes = []*volume{{device: "/dev/sda1", gb: "8", holder: i, goesWithIt: true}, {device: "/dev/sdf", gb: "100", holder: i}}
		for _, v := range i.volumes {
			f.create(&v.resource, "vol", Region, map[string]string{})
			v.known, v.listed = true, true
		}
		f.create(&i.resource, "i", Region, map[string]string{"Name": name})
		id, i.known, i.listed = i.id, true, true
		f.admit(i)
	})
	return id
}
