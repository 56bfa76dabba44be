package chaos

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

const secretsFolder = "var/lib/natron/secrets"

// reaction marks each new machine that has a minion, and destroys each of the profile `brief` at once.
const reaction = `{% if data['profile'] == 'live' %}
mark:
  local.cmd.run:
    - tgt: {{ data['name'] }}
    - args:
      - cmd: echo created-{{ data['operation'] }} >>` + marksFile + `
{% elif data['profile'] == 'brief' %}
remove:
  runner.cloud.destroy:
    - args:
      - instances: {{ data['name'] }}
{% endif %}
`

// install starts the fake cloud and every daemon, and connects a client.
func (r *round) install() {
	files := r.startCloud()
	roles := []role{master}
	if r.clustered() {
		roles = []role{master, master, worker, node, node, node}
	}
	for _, role := range roles {
		d := &daemon{site: r.network.newSite(r.tb), round: r, role: role, name: fmt.Sprint(role, len(r.all(role))+1)}
		r.tb.Cleanup(d.kill)
		r.daemons = append(r.daemons, d)
	}
	files["master"] = "root_dir: .\nreactor: [{'salt/cloud/*/created': [created.sls]}]\n"
	if r.clustered() {
		files["master"] += "bus_urls: ['" + strings.Join(r.busAddresses(), "', '") + "']\n"
	}
	for _, d := range r.all(master, worker) {
		testenv.Must(0, mastertest.WriteFiles(d.dir(), files))
		if d.command = []string{r.Master, "-l", "debug"}; d.role == worker {
			d.command = append(d.command, "worker")
		}
		r.serveCloud(d)
	}
	if r.clustered() {
		r.configureCluster()
	} else {
		testenv.Must(0, mastertest.WriteFiles(r.daemons[0].dir(), map[string]string{"master.d/address.conf": "interface: " + r.daemons[0].ip.String()}))
	}
	// The kernel caps the neighbours that it learns, over all namespaces together.
	for _, d := range r.daemons {
		for _, other := range r.daemons {
			d.reach(other.ip, true)
		}
	}
	// Started all at once, they would spend some timeouts on the first elections.
	for _, group := range [][]*daemon{r.all(node), r.daemons[:1], r.all(master, worker)[1:]} {
		for _, d := range group {
			d.start()
		}
		testenv.Eventually(r.tb, "the daemons are ready; see "+r.dir, func() bool { return allReady(group) })
	}
	r.client = r.connect()
}

func allReady(daemons []*daemon) bool {
	return !slices.ContainsFunc(daemons, func(d *daemon) bool { return !d.ready.Load() })
}

func (r *round) connect() (connected *client.Client) {
	testenv.Eventually(r.tb, "a client connects; see "+r.dir, func() bool {
		connected, _ = client.Local(r.daemons[0].dir())
		return connected != nil
	})
	r.tb.Cleanup(connected.Close)
	return connected
}

func (r *round) all(roles ...role) []*daemon {
	return slices.DeleteFunc(slices.Clone(r.daemons), func(d *daemon) bool { return !slices.Contains(roles, d.role) })
}

func (r *round) busAddresses() (addresses []string) {
	servers := r.all(master)
	if r.clustered() {
		servers = r.all(node)
	}
	for _, d := range servers {
		addresses = append(addresses, d.ip.String()+":4222")
	}
	return addresses
}

// configureCluster does what the manual says: bus-config for each node, and a copy of the secrets for the rest.
func (r *round) configureCluster() {
	first := r.daemons[0]
	for i, d := range r.all(node) {
		command := exec.Command(r.Master, "bus-config", r.busAddresses()[i], d.dir())
		command.Dir, command.Env, command.Stderr = first.dir(), first.environment(), r.log.Writer()
		testenv.Must(0, mastertest.WriteFiles(d.dir(), map[string]string{"nats.conf": string(testenv.Must(command.Output()))}))
		d.command = []string{r.NATS, "-c", "nats.conf"}
	}
	for _, d := range r.all(master, worker)[1:] {
		testenv.Must(0, os.CopyFS(filepath.Join(d.dir(), secretsFolder), os.DirFS(filepath.Join(first.dir(), secretsFolder))))
	}
}

// startCloud returns the files that use it.
func (r *round) startCloud() map[string]string {
	options := fakecloud.Options{Boot: r.boot, PageSize: 20}
	var provider, server string
	if strings.HasSuffix(Setting(r.seed), "scaleway") {
		fake := fakescaleway.Start(r.tb, options)
		r.cloud, provider, server = fake.Cloud, fake.Provider(), "size: DEV1-M, image: debian_trixie, location: Amsterdam"
	} else {
		fake := fakedigitalocean.Start(r.tb, options)
		r.cloud, provider, server = fake.Cloud, fake.Provider(), "size: s-1vcpu-2gb, image: debian-13-x64, location: nyc1"
	}
	return map[string]string{
		"cloud":           "wait_for_ip_interval: 0.3\nlisting_lag: 1\n",
		"cloud.providers": "sky: " + provider + "\n",
		"cloud.profiles": "live: {provider: sky, " + server + "}\n" +
			"bare: {extends: live, deploy: False}\nstocked: {extends: bare, volumes: [10GB]}\nbrief: {extends: stocked}\n",
		"created.sls": reaction,
	}
}

// serveCloud offers the API on a daemon's own loopback, so that it is known whose each request is.
func (r *round) serveCloud(d *daemon) {
	var listener net.Listener
	testenv.Must(0, d.within(func() (err error) {
		listener, err = net.Listen("tcp", strings.TrimPrefix(r.cloud.URL, "http://"))
		return err
	}))
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: r.ambushed(d, r.cloud)}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	r.tb.Cleanup(func() { server.Close() })
}
