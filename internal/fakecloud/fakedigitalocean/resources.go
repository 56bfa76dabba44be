package fakedigitalocean

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

type key struct {
	id                      int
	name, text, fingerprint string
}

func (k *key) called(id string) bool { return id == strconv.Itoa(k.id) || id == k.fingerprint }

func (k *key) object() object {
	return object{"id": k.id, "name": k.name, "public_key": k.text, "fingerprint": k.fingerprint}
}

func (f *Fake) newKey(name, text string) (made *key, problem string) {
	parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return nil, "Key invalid type."
	}
	made = &key{f.newNumber(), name, text, ssh.FingerprintLegacyMD5(parsed)}
	if find(f.keys, (*key).called, made.fingerprint) != nil {
		return nil, "SSH Key is already in use on your account"
	}
	f.keys = append(f.keys, made)
	return made, ""
}

func (f *Fake) createKey(c call) {
	var request struct {
		Name string `json:"name"`
		Text string `json:"public_key"`
	}
	if !c.read(&request) {
		return
	}
	if made, problem := f.newKey(request.Name, request.Text); problem != "" {
		c.unprocessable(problem)
	} else {
		c.reply(http.StatusCreated, object{"ssh_key": made.object()})
	}
}

func (f *Fake) listKeys(c call)       { list(c, "ssh_keys", f.keys, nil, (*key).object) }
func (f *Fake) getKey(c call, k *key) { c.reply(http.StatusOK, object{"ssh_key": k.object()}) }

func (f *Fake) deleteKey(c call, k *key) {
	fakecloud.Remove(&f.keys, k)
	c.reply(http.StatusNoContent, nil)
}

type volume struct {
	Name   string   `json:"name"`
	Region string   `json:"region"`
	GB     int      `json:"size_gigabytes"`
	Tags   []string `json:"tags"`

	id      string
	droplet *droplet
}

func (v *volume) called(id string) bool { return id == v.id }

func (v *volume) object() object {
	droplets := []int{}
	if v.droplet != nil {
		droplets = append(droplets, v.droplet.id)
	}
	return object{"id": v.id, "name": v.Name, "region": regionObject(v.Region), "size_gigabytes": v.GB, "tags": fakecloud.List(v.Tags), "droplet_ids": droplets}
}

var volumeNamePattern = regexp.MustCompile(`^[a-z][a-z0-9-]{0,63}$`)

func (f *Fake) createVolume(c call) {
	switch v := (&volume{id: f.newUUID()}); {
	case !c.read(v):
	case !volumeNamePattern.MatchString(v.Name) || !slices.Contains(everywhere(), v.Region) || v.GB < 1 || !validTags(v.Tags):
		c.unprocessable("The volume's name, region, size or tags are not valid.")
	case slices.ContainsFunc(f.volumes, func(other *volume) bool { return other.Name == v.Name && other.Region == v.Region }):
		c.refuse(http.StatusConflict, "a volume with that name already exists")
	default:
		f.volumes = append(f.volumes, v)
		c.reply(http.StatusCreated, object{"volume": v.object()})
	}
}

func (f *Fake) listVolumes(c call) {
	list(c, "volumes", f.volumes, nil, (*volume).object)
}
func (f *Fake) getVolume(c call, v *volume) { c.reply(http.StatusOK, object{"volume": v.object()}) }

func (f *Fake) deleteVolume(c call, v *volume) {
	if v.droplet != nil {
		c.refuse(http.StatusConflict, "A volume that is attached to a Droplet cannot be deleted.")
		return
	}
	fakecloud.Remove(&f.volumes, v)
	c.reply(http.StatusNoContent, nil)
}

type firewall struct {
	Name     string   `json:"name"`
	Inbound  []object `json:"inbound_rules"`
	Outbound []object `json:"outbound_rules"`
	Droplets []int    `json:"droplet_ids"`
	Tags     []string `json:"tags"`

	id     string
	status string
}

func (w *firewall) called(id string) bool { return id == w.id }

func (w *firewall) object() object {
	return object{
		"id": w.id, "name": w.Name, "status": w.status, "tags": fakecloud.List(w.Tags), "droplet_ids": fakecloud.List(w.Droplets),
		"inbound_rules": fakecloud.List(w.Inbound), "outbound_rules": fakecloud.List(w.Outbound),
	}
}

func (f *Fake) createFirewall(c call) {
	switch w := (&firewall{id: f.newUUID(), status: "succeeded"}); {
	case !c.read(w):
	case len(w.Inbound)+len(w.Outbound) == 0:
		c.unprocessable("must have at least one rule")
	default:
		f.firewalls = append(f.firewalls, w)
		c.reply(http.StatusAccepted, object{"firewall": w.object()})
	}
}

func (f *Fake) listFirewalls(c call) {
	list(c, "firewalls", f.firewalls, nil, (*firewall).object)
}

func (f *Fake) getFirewall(c call, w *firewall) {
	c.reply(http.StatusOK, object{"firewall": w.object()})
}

func (f *Fake) deleteFirewall(c call, w *firewall) {
	fakecloud.Remove(&f.firewalls, w)
	c.reply(http.StatusNoContent, nil)
}

func (f *Fake) addToFirewall(c call, w *firewall) {
	var request firewall
	if !c.read(&request) {
		return
	}
	for _, id := range request.Droplets {
		if d := find(f.droplets, (*droplet).called, strconv.Itoa(id)); d == nil || !d.listed {
			c.unprocessable("invalid droplet id")
			return
		}
	}
	w.Droplets, w.status = append(w.Droplets, request.Droplets...), "waiting"
	f.Later(2, func() { w.status = "succeeded" })
	c.reply(http.StatusNoContent, nil)
}

type reservedIP struct {
	address string
	droplet *droplet
}

func (f *Fake) listReservedIPs(c call) {
	list(c, "reserved_ips", f.reserved, nil, func(ip *reservedIP) object {
		if ip.droplet == nil {
			return object{"ip": ip.address, "droplet": nil}
		}
		return object{"ip": ip.address, "droplet": f.describe(ip.droplet)}
	})
}
