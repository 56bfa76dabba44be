package ec2

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// The entries of Plan.Details. They are stored, so their names never change.
const (
	tokenDetail = "client_token"
	vpcDetail   = "vpc"
	// These two end in an interface's device index.
	subnetDetail = "subnet_"
	groupsDetail = "groups_"
	// These two end in a volume's role.
	deviceDetail = "device_"
	gbDetail     = "gb_"
)

const userDataLimit = 16 << 10

// resolution is one Resolve under way.
type resolution struct {
	*driver
	machine
	order cloud.Order
	plan  *pb.Plan

	size  types.InstanceTypeInfo
	image types.Image
}

func (d *driver) Resolve(ctx context.Context, order cloud.Order) (*pb.Plan, error) {
	m, err := readMachine(order.Settings)
	if err != nil {
		return nil, err
	}
	r := &resolution{driver: d, machine: m, order: order, plan: &pb.Plan{
		Zone: d.Region, HostKeySource: pb.HostKeySource_HOST_KEY_SOURCE_SEEDED, UserDataLimit: userDataLimit,
		// A rerun needs a new token, since EC2 answers an old one with its instance even once that is terminated.
		Details: map[string]string{tokenDetail: "natron-" + rand.Text()},
		Notices: translate.Overruled(order.Settings, providerSettings{}, machineSettings{}),
	}}
	for _, step := range []func(context.Context) error{r.checkSettings, r.chooseSize, r.chooseImage, r.planKey, r.planNetwork, r.planServer} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return r.plan, nil
}

func (r *resolution) add(resource *pb.Resource) {
	resource.Zone = r.plan.Zone
	r.plan.Resources = append(r.plan.Resources, resource)
}

func (r *resolution) notice(format string, args ...any) {
	r.plan.Notices = append(r.plan.Notices, fmt.Sprintf(format, args...))
}

func (r *resolution) logsIn() bool { return r.profile.SSHPort != 0 }

func (r *resolution) checkSettings(context.Context) error {
	own := r.userTags()
	if name, set := own[nameTag]; set && name != r.order.Name {
		r.notice("the tag %s is not used, since that tag holds the machine's name", nameTag)
	}
	if err := r.refuseUnsupported(); err != nil || len(own) == 0 {
		return err
	}
	return own.check(r.profile.Tags[0].Pos)
}

func architecturesOf(size types.InstanceTypeInfo) []types.ArchitectureType {
	return cmp.Or(size.ProcessorInfo, new(types.ProcessorInfo)).SupportedArchitectures
}

func shapeOf(size types.InstanceTypeInfo) translate.Size {
	shape := translate.Size{
		Name: string(size.InstanceType), CPUs: int(aws.ToInt32(cmp.Or(size.VCpuInfo, new(types.VCpuInfo)).DefaultVCpus)),
		MemoryGB: float64(aws.ToInt64(cmp.Or(size.MemoryInfo, new(types.MemoryInfo)).SizeInMiB)) / 1024,
	}
	for _, cpu := range architecturesOf(size) {
		if cpu != types.ArchitectureTypeI386 { // old types run it beside x86_64
			shape.Arch = string(cpu)
		}
	}
	return shape
}

func (r *resolution) chooseSize(ctx context.Context) error {
	name := strings.ToLower(strings.TrimSpace(r.settings.Size))
	if name == "" {
		return r.origin.Errorf("size", "size is not set; try t3.micro, or t4g.micro for Graviton")
	}
	named, err := r.sizes(ctx, name)
	if len(named) == 1 {
		r.size, r.plan.Size = named[0], name
		return nil
	}
	if err != nil && !strings.HasPrefix(codeOf(err), "InvalidInstanceType") {
		return err
	}
	try, err := r.trySizes(ctx, translate.Size{Name: name})
	return cmp.Or(err, r.origin.Errorf("size", "EC2 has no size %q in %s; %s", name, r.Region, try))
}

func (r *resolution) trySizes(ctx context.Context, wanted translate.Size) (string, error) {
	all, err := r.sizes(ctx, "")
	var shapes []translate.Size
	for _, size := range all {
		shapes = append(shapes, shapeOf(size))
	}
	return translate.Try(translate.NearestSizes(wanted, shapes)), err
}

// chooseImage takes the newest that the size can run.
func (r *resolution) chooseImage(ctx context.Context) error {
	name := strings.TrimSpace(r.settings.Image)
	named, err := r.imagesCalled(ctx, name)
	if err != nil {
		return err
	}
	fitting := only(named, func(i types.Image) bool {
		return slices.Contains(architecturesOf(r.size), types.ArchitectureType(i.Architecture))
	})
	if len(fitting) == 0 {
		shape, wanted := shapeOf(r.size), shapeOf(r.size)
		wanted.Arch = string(named[0].Architecture)
		try, err := r.trySizes(ctx, wanted)
		return cmp.Or(err, r.origin.Errorf("image", "the image %s is for %s, but %s is %s; choose an image for %[4]s, or %s",
			name, wanted.Arch, shape.Name, shape.Arch, try))
	}
	r.image = slices.MaxFunc(fitting, func(a, b types.Image) int {
		return cmp.Compare(aws.ToString(a.CreationDate), aws.ToString(b.CreationDate))
	})
	switch {
	case r.image.RootDeviceType != types.DeviceTypeEbs:
		return r.origin.Errorf("image", "the image %s boots from an instance store, which is not supported; choose one that boots from EBS", name)
	case r.image.Platform != "" && r.logsIn():
		return r.origin.Errorf("image", "the image %s is Windows, for which there is no minion; choose Linux, or set `deploy: False`", name)
	}
	r.plan.Image, r.plan.ImageName = aws.ToString(r.image.ImageId), cmp.Or(aws.ToString(r.image.Name), name)
	if strings.ContainsAny(name, "*?") { // a rerun compares names, and a newer image may match by then
		r.plan.ImageName = name
	}
	r.plan.Arch, r.plan.LoginUsers = string(r.image.Architecture), loginUsers(r.image)
	return nil
}

// imagesCalled returns at least one. A name is looked for only among trusted owners, since anyone can
// publish an image under any name.
func (r *resolution) imagesCalled(ctx context.Context, name string) ([]types.Image, error) {
	if name == "" {
		return nil, r.origin.Errorf("image", "image is not set; give an id, or a name such as al2023-ami-2023*")
	}
	request := sdk.DescribeImagesInput{Owners: r.Owners, Filters: []types.Filter{filter("name", name)}}
	if len(request.Owners) == 0 {
		request.Owners = []string{"self", "amazon"}
	}
	advice := "only the images of " + strings.Join(request.Owners, " and ") + " were searched, so set owner to the account that publishes it"
	if strings.HasPrefix(name, "ami-") {
		request, advice = sdk.DescribeImagesInput{ImageIds: []string{name}}, "an id belongs to one region, so check location"
	}
	named, err := r.lookups.images.Get(ctx, r.scope(append([]string{name}, request.Owners...)...), func() ([]types.Image, error) {
		return r.images(ctx, request)
	})
	if len(named) == 0 && (err == nil || strings.HasPrefix(codeOf(err), "InvalidAMIID")) {
		err = r.origin.Errorf("image", "EC2 has no available image %q in %s; %s", name, r.Region, advice)
	}
	return named, err
}

// loginUsers puts the image's likely user first. The others follow, since a name can mislead.
func loginUsers(image types.Image) []string {
	usual := []string{"ec2-user", "ubuntu", "admin", "centos", "bitnami", "root"}
	about := strings.ToLower(aws.ToString(image.Name) + " " + aws.ToString(image.Description))
	for _, distribution := range []string{"bitnami", "ubuntu", "debian", "centos", "fedora", "rocky", "alpine"} {
		if strings.Contains(about, distribution) {
			user := strings.Replace(distribution, "debian", "admin", 1)
			return append([]string{user}, only(usual, func(other string) bool { return other != user })...)
		}
	}
	return usual
}

func (r *resolution) planServer(context.Context) error {
	r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: translate.ServerRole, Description: r.plan.Size + " instance"})
	return r.planDisks()
}
