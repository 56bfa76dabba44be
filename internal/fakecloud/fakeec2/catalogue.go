package fakeec2

import "slices"

// Region has the default VPC, and another VPC with two private subnets called "app".
// OtherRegion has the same images under the same ids, and no default VPC.
const (
	Region      = "eu-west-1"
	OtherRegion = "us-west-2"
	defaultVPC  = "vpc-default"
	privateVPC  = "vpc-private"
	otherVPC    = "vpc-other"
)

func stock(id, region string) resource {
	return resource{id: id, region: region, known: true, listed: true}
}

func describeRegions(c call) {
	c.reply(set("regionInfo", []string{Region, OtherRegion}, func(name string) markup { return el("regionName", name) }))
}

type size struct {
	resource
	architectures []string
	memory        int
}

func sizes() []*size {
	x86, arm := []string{"x86_64"}, []string{"arm64"}
	return []*size{
		{stock("t2.micro", ""), []string{"i386", "x86_64"}, 1024}, {stock("t3.micro", ""), x86, 1024}, {stock("t3.small", ""), x86, 2048},
		{stock("t4g.micro", ""), arm, 1024}, {stock("t4g.small", ""), arm, 2048},
		{stock(soldOut, ""), x86, 1 << 21},
	}
}

// soldOut is a size for which there is never capacity.
const soldOut = "p5.48xlarge"

func describeSizes(c call) {
	listing[*size]{set: "instanceTypeSet", idParameter: "InstanceType", notFound: "InvalidInstanceType", maxResults: 100, describe: func(s *size) markup {
		return el("instanceType", s.id) + el("vCpuInfo", el("defaultVCpus", 2)) + el("memoryInfo", el("sizeInMiB", s.memory)) +
			el("processorInfo", set("supportedArchitectures", s.architectures, func(name string) markup { return markup(name) }))
	}}.answer(c, sizes())
}

type image struct {
	resource
	name, owner, architecture, created, platform string
	// devices have 8 GB each, and the first is the root.
	devices []string
}

func images() []*image {
	const ubuntu = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-"
	sda, xvda := []string{"/dev/sda1"}, []string{"/dev/xvda"}
	return []*image{
		{stock("ami-ubuntu", ""), ubuntu + "amd64-server-20260601", "amazon", "x86_64", "2026-06-01", "", sda},
		{stock("ami-older", ""), ubuntu + "amd64-server-20250101", "amazon", "x86_64", "2025-01-01", "", sda},
		{stock("ami-graviton", ""), ubuntu + "arm64-server-20260602", "amazon", "arm64", "2026-06-02", "", sda},
		{stock("ami-lookalike", ""), ubuntu + "amd64-server-20261231", "999999999999", "x86_64", "2026-12-31", "", sda},
		{stock("ami-amazon", ""), "al2023-ami-2023.9-x86_64", "amazon", "x86_64", "2026-06-01", "", xvda},
		{stock("ami-debian", ""), "debian-13-amd64-20260601", "amazon", "x86_64", "2026-06-01", "", xvda},
		{stock("ami-windows", ""), "Windows_Server-2025", "amazon", "x86_64", "2026-06-01", "windows", sda},
		{stock("ami-golden", ""), "golden", "self", "x86_64", "2026-06-01", "", []string{"/dev/xvda", "/dev/sdb"}},
	}
}

func describeImages(c call) {
	owners := c.list("Owner")
	listing[*image]{
		set: "imagesSet", idParameter: "ImageId", notFound: "InvalidAMIID.NotFound", maxResults: 1000,
		fields: func(i *image) map[string]string { return map[string]string{"name": i.name} },
		describe: func(i *image) markup {
			return el("imageId", i.id) + el("name", i.name) + el("imageState", "available") + el("architecture", i.architecture) + el("platform", i.platform) +
				el("creationDate", i.created+"T00:00:00.000Z") + el("rootDeviceType", "ebs") + el("rootDeviceName", i.devices[0]) +
				set("blockDeviceMapping", i.devices, func(device string) markup { return el("deviceName", device) + el("ebs", el("volumeSize", 8)) })
		},
	}.answer(c, slices.DeleteFunc(images(), func(i *image) bool { return len(owners) > 0 && !slices.Contains(owners, i.owner) }))
}

type subnet struct {
	resource
	vpc, zone, name string
	public          bool
}

func subnets() []*subnet {
	return []*subnet{
		{stock("subnet-default-a", Region), defaultVPC, Region + "a", "", true},
		{stock("subnet-default-b", Region), defaultVPC, Region + "b", "", true},
		{stock("subnet-app-a", Region), privateVPC, Region + "a", "app", false},
		{stock("subnet-app-b", Region), privateVPC, Region + "b", "app", false},
		{stock("subnet-other", OtherRegion), otherVPC, OtherRegion + "a", "", true},
	}
}

func describeSubnets(c call) {
	listing[*subnet]{set: "subnetSet", idParameter: "SubnetId", notFound: "InvalidSubnetID.NotFound", maxResults: 1000, describe: func(s *subnet) markup {
		if s.name != "" {
			s.tags = map[string]string{"Name": s.name}
		}
		return el("subnetId", s.id) + el("vpcId", s.vpc) + el("availabilityZone", s.zone) + el("defaultForAz", s.vpc == defaultVPC) +
			el("mapPublicIpOnLaunch", s.public) + s.tagSet()
	}}.answer(c, subnets())
}

func stockGroups() []*group {
	return []*group{
		{resource: stock("sg-ssh", Region), vpc: defaultVPC, name: "ssh", inbound: []rule{{"tcp", "22", "22", everywhere}}},
		{resource: stock("sg-web", Region), vpc: defaultVPC, name: "web", inbound: []rule{{"tcp", "80", "443", everywhere}}},
		{resource: stock("sg-private-ssh", Region), vpc: privateVPC, name: "ssh", inbound: []rule{{"-1", "", "", "198.51.100.0/24"}}},
	}
}
