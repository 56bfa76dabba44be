package vsphere

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/cloud"
)

const (
	metadataKey = "guestinfo.metadata"
	userDataKey = "guestinfo.userdata"
	// userDataLimit fits, once encoded, in the 64 KiB that a guest can read of one key.
	userDataLimit = 48000
)

// guestInfo sets a key as cloud-init reads it. Empty content removes it, also if the template has it.
func guestInfo(key string, content []byte) []types.BaseOptionValue {
	encoding := "base64"
	if len(content) == 0 {
		encoding = ""
	}
	return []types.BaseOptionValue{option(key, base64.StdEncoding.EncodeToString(content)), option(key+".encoding", encoding)}
}

// usualUsers returns the account to which cloud-init gives the login key on a kind of guest.
func usualUsers(guestID string) []string {
	for _, usual := range [][]string{
		{"ubuntu", "ubuntu"}, {"debian", "debian"}, {"rhel", "cloud-user"}, {"centos", "centos", "cloud-user"}, {"fedora", "fedora"},
		{"rockylinux", "rocky"}, {"almalinux", "almalinux"}, {"amazonlinux", "ec2-user"}, {"opensuse", "opensuse"}, {"sles", "sles"},
	} {
		if strings.HasPrefix(guestID, usual[0]) {
			return usual[1:]
		}
	}
	return nil
}

// ethernet is an interface in cloud-init's network configuration, version 2.
type ethernet struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match"`
	// Name renames the interface. Only with netplan would the match alone find it at the first boot.
	Name        string   `json:"set-name"`
	DHCP        bool     `json:"dhcp4"`
	Optional    bool     `json:"optional,omitempty"`
	Addresses   []string `json:"addresses,omitempty"`
	Routes      []route  `json:"routes,omitempty"`
	Nameservers struct {
		Addresses []string `json:"addresses,omitempty"`
		Search    []string `json:"search,omitempty"`
	} `json:"nameservers,omitzero"`
}

type route struct {
	To  string `json:"to"`
	Via string `json:"via"`
}

type networkConfig struct {
	Version   int                 `json:"version"`
	Ethernets map[string]ethernet `json:"ethernets"`
}

// metadata is what cloud-init's VMware data source reads.
func metadata(order cloud.Order, m machine, cards []card) ([]byte, error) {
	described := struct {
		ID       string `json:"instance-id"`
		HostName string `json:"local-hostname"`
		Keys     string `json:"public-keys-data"`
		// Redact has the guest blank the user data as soon as it has read it.
		Redact  []string       `json:"redact"`
		Network *networkConfig `json:"network,omitempty"`
	}{ID: idOf(order.Owner), HostName: order.Name, Keys: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(order.LoginKey))), Redact: []string{"userdata"}}
	if m.Domain != "" && !strings.Contains(order.Name, ".") {
		described.HostName += "." + m.Domain
	}
	if m.setsUpNetwork() {
		described.Network = &networkConfig{Version: 2, Ethernets: map[string]ethernet{}}
		for i, c := range cards {
			e := m.ethernet(c, i)
			described.Network.Ethernets[e.Name] = e
		}
	}
	return json.Marshal(described)
}

func (m machine) ethernet(c card, place int) (e ethernet) {
	s, declared := m.settingsOf(c)
	e.Name = fmt.Sprint("eth", place)
	// An adapter that nobody mentioned may have no DHCP server, and must not hold up the boot.
	e.Match.MAC, e.DHCP, e.Optional = c.mac, !s.address().IsValid(), !declared && place > 0
	if s.address().IsValid() {
		e.Addresses = []string{s.address().String()}
	}
	for _, gateway := range s.Gateways {
		everywhere := "0.0.0.0/0"
		if strings.Contains(gateway, ":") {
			everywhere = "::/0"
		}
		e.Routes = append(e.Routes, route{everywhere, gateway})
	}
	e.Nameservers.Addresses, e.Nameservers.Search = m.DNSServers, slices.Compact(strings.Fields(s.Domain+" "+m.Domain))
	return e
}

// customize has the vCenter set up a guest that lacks cloud-init.
func (r *design) customize(ctx context.Context) error {
	static := slices.ContainsFunc(r.devices.networks, func(d declared[adapterSettings]) bool { return d.settings.IP != "" })
	switch {
	case !r.setsUpNetwork() && (static || len(r.DNSServers) > 0):
		r.notice("ip and dns_servers are not used beside customization: False or a customization_spec")
	case !r.Customization && r.CustomizationSpec != "":
		r.notice("customization_spec is not used beside customization: False")
	}
	switch {
	case r.usesSpec():
		return r.fetchSpec(ctx)
	case r.setsUpNetwork() && !r.usesCloudInit():
		r.spec.Customization = r.linuxSpec()
	}
	return nil
}

func (r *design) fetchSpec(ctx context.Context) error {
	err := r.read(ctx, "reading the customization spec", func(ctx context.Context, l *login) error {
		item, err := methods.GetCustomizationSpec(ctx, l, &types.GetCustomizationSpec{This: *l.content.CustomizationSpecManager, Name: r.CustomizationSpec})
		if err == nil {
			r.spec.Customization = &item.Returnval.Spec
		}
		return err
	})
	if is[*types.NotFound](err) {
		return r.origin.Errorf("customization_spec", "the vCenter has no customization spec called %q", r.CustomizationSpec)
	}
	return err
}

func (r *design) linuxSpec() *types.CustomizationSpec {
	host, domain, _ := strings.Cut(r.order.Name, ".")
	spec := &types.CustomizationSpec{
		Identity:         &types.CustomizationLinuxPrep{HostName: &types.CustomizationFixedName{Name: host}, Domain: cmp.Or(domain, r.Domain, "local")},
		GlobalIPSettings: types.CustomizationGlobalIPSettings{DnsServerList: r.DNSServers, DnsSuffixList: strings.Fields(r.Domain)},
	}
	for _, c := range cardsOf(r.hardware, r.plan) {
		s, _ := r.settingsOf(c)
		adapter := types.CustomizationIPSettings{Ip: new(types.CustomizationDhcpIpGenerator), DnsDomain: s.Domain}
		switch address := s.address().Addr(); {
		case address.Is4():
			adapter.Ip, adapter.Gateway = &types.CustomizationFixedIp{IpAddress: address.String()}, s.Gateways
			adapter.SubnetMask = net.IP(net.CIDRMask(s.address().Bits(), 32)).String()
		case address.Is6():
			fixed := &types.CustomizationFixedIpV6{IpAddress: address.String(), SubnetMask: int32(s.address().Bits())}
			adapter.IpV6Spec = &types.CustomizationIPSettingsIpV6AddressSpec{Ip: []types.BaseCustomizationIpV6Generator{fixed}, Gateway: s.Gateways}
		}
		spec.NicSettingMap = append(spec.NicSettingMap, types.CustomizationAdapterMapping{Adapter: adapter})
	}
	return spec
}
