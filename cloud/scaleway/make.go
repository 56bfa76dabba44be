package scaleway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func zoneOf(order cloud.Order) scw.Zone   { return scw.Zone(order.Plan.GetZone()) }
func projectOf(order cloud.Order) *string { return new(order.Plan.GetDetails()[projectDetail]) }

func (d *driver) Make(ctx context.Context, order cloud.Order, planned *pb.Resource) (*pb.Resource, error) {
	profile, err := translate.ReadProfile(order.Settings, tagSeparator)
	if err != nil {
		return nil, err
	}
	tags := profile.TagsWith(translate.MarksFor(order.Owner, planned))
	var id string
	switch planned.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_ADDRESS:
		id, err = d.makeAddress(ctx, order, planned, tags)
	case pb.ResourceKind_RESOURCE_KIND_FIREWALL:
		id, err = d.makeGroup(ctx, order, tags)
	case pb.ResourceKind_RESOURCE_KIND_VOLUME:
		var volume translate.Volume
		if volume, err = profile.Volume(planned.GetRole()); err == nil {
			id, err = d.makeBlockVolume(ctx, order, volume, tags)
		}
	default:
		id, err = d.makeServer(ctx, order, profile, tags)
	}
	if err != nil {
		return nil, err
	}
	return translate.Made(planned, id, order.Owner.CreateID), nil
}

func (d *driver) makeAddress(ctx context.Context, order cloud.Order, planned *pb.Resource, tags []string) (string, error) {
	request := instance.CreateIPRequest{Zone: zoneOf(order), Project: projectOf(order), Tags: tags, Type: instance.IPTypeRoutedIPv4}
	if planned.GetRole() == ipv6Role {
		request.Type = instance.IPTypeRoutedIPv6
	}
	answer, err := d.instances.CreateIP(&request, scw.WithContext(ctx))
	if err != nil || answer.IP == nil {
		return "", d.explain(cmp.Or(err, errEmptyAnswer), "reserving an address")
	}
	return answer.IP.ID, nil
}

func (d *driver) makeServer(ctx context.Context, order cloud.Order, profile translate.Profile, tags []string) (string, error) {
	volumes, err := layout(order, profile)
	if err != nil {
		return "", err
	}
	// At each boot the image rebuilds root's authorized_keys from the project's keys and such tags.
	tags = append(tags, "AUTHORIZED_KEY="+order.LoginKey.Type()+"_"+base64.StdEncoding.EncodeToString(order.LoginKey.Marshal()))
	if profile.Root != nil && profile.Root.Keep {
		tags = append(tags, translate.KeepRootTag)
	}
	details := order.Plan.GetDetails()
	request := instance.CreateServerRequest{
		Zone: zoneOf(order), Project: projectOf(order), Name: order.Name, CommercialType: order.Plan.GetSize(),
		Volumes: volumes, Tags: tags, DynamicIPRequired: new(details[dynamicIPDetail] != ""),
	}
	if details[snapshotDetail] == "" {
		request.Image = new(order.Plan.GetImage())
	}
	if group := cmp.Or(translate.MadeID(order, translate.FirewallRole), details[groupDetail]); group != "" {
		request.SecurityGroup = &group
	}
	if ips := strings.Fields(details[ownIPDetail] + " " + translate.MadeID(order, ipv4Role) + " " + translate.MadeID(order, ipv6Role)); len(ips) > 0 {
		request.PublicIPs = &ips
	}
	answer, err := d.instances.CreateServer(&request, scw.WithContext(ctx))
	if err != nil || answer.Server == nil {
		return "", d.explain(cmp.Or(err, errEmptyAnswer), "creating the server")
	}
	return answer.Server.ID, nil
}

// Boot powers on last, so a server that is past being stopped has had everything else done.
func (d *driver) Boot(ctx context.Context, order cloud.Order) error {
	server, err := d.getServer(ctx, order.Server())
	if err != nil {
		return err
	}
	if terminating(server) {
		return fmt.Errorf("the server %s is being deleted; run the create again once it is gone", server.ID)
	}
	if server.State == instance.ServerStateStopped {
		for _, step := range []func() error{
			func() error { return d.markParts(ctx, server) },
			func() error { return d.setRules(ctx, order) },
			func() error { return d.joinNetworks(ctx, order, server) },
			func() error { return d.setUserData(ctx, order, server) },
		} {
			if err := step(); err != nil {
				return translate.AskAgain(err)
			}
		}
	}
	return d.start(ctx, server)
}

func (d *driver) joinNetworks(ctx context.Context, order cloud.Order, server *instance.Server) error {
	for network := range strings.FieldsSeq(order.Plan.GetDetails()[networksDetail]) {
		if slices.ContainsFunc(server.PrivateNics, func(nic *instance.PrivateNIC) bool { return nic.PrivateNetworkID == network }) {
			continue
		}
		request := instance.CreatePrivateNICRequest{Zone: server.Zone, ServerID: server.ID, PrivateNetworkID: network}
		if _, err := d.instances.CreatePrivateNIC(&request, scw.WithContext(ctx)); err != nil {
			return d.explain(err, "joining the private network "+network)
		}
	}
	return nil
}

func (d *driver) setUserData(ctx context.Context, order cloud.Order, server *instance.Server) error {
	if len(order.UserData) == 0 {
		return nil
	}
	request := instance.SetServerUserDataRequest{Zone: server.Zone, ServerID: server.ID, Key: "cloud-init", Content: bytes.NewReader(order.UserData)}
	return d.explain(d.instances.SetServerUserData(&request, scw.WithContext(ctx)), "setting the user data")
}
