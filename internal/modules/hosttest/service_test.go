package hosttest

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testhost"
)

const watchedService = `
/etc/worker.conf: {file.managed: [contents: '{{ pillar.text }}']}
worker: {service.running: [reload: {{ pillar.reload }}, watch: [file: /etc/worker.conf]]}
`

// checkWatching needs a running, enabled service called worker that writes "reloaded" to /tmp/reloads.
func checkWatching(m *machine) {
	m.t.Helper()
	for list, want := range map[string]bool{"running": true, "enabled": true, "disabled": false} {
		if listed := m.sh(callLocal + "service.get_" + list); strings.Contains(listed, `"worker"`) != want {
			m.t.Errorf("the %s services: %s", list, listed)
		}
	}
	const pid = "pgrep -x sleep"
	first := m.sh(pid)
	if r := m.apply(watchedService, "pillar='{text: a, reload: True}'")["worker"]; r.Comment != "Service reloaded" {
		m.t.Errorf("%+v", r)
	}
	m.expect("cat /tmp/reloads; "+pid, "reloaded\n"+first)
	if r := m.apply(watchedService, "pillar='{text: b, reload: False}'")["worker"]; r.Comment != "Service restarted" || m.sh(pid) == first {
		m.t.Errorf("%+v", r)
	}
}

func TestSystemdServices(t *testing.T) {
	m := boot(t, testhost.Systemd)
	const unit = "/etc/systemd/system/worker.service"
	m.fails("worker: service.running", "The named service worker is not available")
	m.settled("worker: service.dead")
	m.write(unit, "[Service]\nExecStart=/bin/sleep 1000\nExecReload=/bin/sh -c 'echo reloaded >>/tmp/reloads'\n[Install]\nWantedBy=multi-user.target\n")
	m.converge("worker: {service.running: [enable: True]}\ncron: service.disabled")
	checkWatching(m)

	// Being enabled in the same run does not spare a running service its restart.
	before := m.sh("systemctl -q disable worker; pgrep -x sleep")
	m.apply("/etc/worker.conf: {file.managed: [contents: c]}\nworker: {service.running: [enable: True, watch: [file: /etc/worker.conf]]}", "")
	if m.sh("systemctl -q is-enabled worker; pgrep -x sleep") == before {
		t.Error("it was not restarted")
	}

	m.sh("sed -i s/1000/2000/ " + unit)
	m.returns("service.restart worker", "true")
	m.expect("ps -o args= -C sleep", "/bin/sleep 2000")
	m.returns("service.status 'work*'", `{"worker":true}`)
	m.returns("service.enabled cron", "false")

	m.converge("cron: service.dead\nmask: {service.masked: [name: cron]}")
	m.fails("cron: service.running", "masked")
	m.converge("cron: {service.running: [unmask: True, enable: True]}")
}

func TestAServiceThatDiesAtOnceFailsWithItsLog(t *testing.T) {
	m := boot(t, testhost.Systemd)
	for name, restart := range map[string]string{"once": "no", "looping": "always"} {
		m.write("/etc/systemd/system/"+name+".service", "[Service]\nExecStart=/bin/sh -c 'echo bad port in line 3; sleep 0.1; exit 1'\nRestart="+restart+"\n")
		m.fails(name+": service.running", "failed to start", "bad port in line 3")
	}
	m.sh("sed -i 's/exit 1/exec sleep 1000/' /etc/systemd/system/looping.service")
	m.returns("service.restart looping", "true")
}

func TestOpenRCServices(t *testing.T) {
	m := boot(t, testhost.OpenRC)
	const script = "#!/sbin/openrc-run\ncommand_background=yes\npidfile=/run/$RC_SVCNAME.pid\n"
	m.write("/etc/init.d/worker", script+"command=/bin/sleep\ncommand_args=1000\nextra_started_commands=reload\nreload() { echo reloaded >>/tmp/reloads; }\n")
	m.write("/etc/init.d/failing", "#!/sbin/openrc-run\nsupervisor=supervise-daemon\ncommand=/bin/ls\ncommand_args=/no-such-setting\nerror_log=/var/log/$RC_SVCNAME.log\n")
	m.write("/etc/init.d/brief", script+"command=/bin/false\n")
	m.sh("cd /etc/init.d; chmod +x worker failing brief")
	m.converge("worker: {service.running: [enable: True]}")
	m.expect("ls /etc/runlevels/*/worker", "/etc/runlevels/default/worker")
	checkWatching(m)

	m.sh("kill $(cat /run/worker.pid); timeout 60 pidwait -F /run/worker.pid || true")
	m.converge("worker: service.running")
	m.returns("service.status 'work*'", `{"worker":true}`)
	m.converge("worker: {service.dead: [enable: False]}")
	m.expect("pgrep -x sleep || ls /etc/runlevels/*/worker 2>/dev/null || echo gone", "gone")
	m.fails("failing: service.running", "failed to start", "no-such-setting")
	m.fails("brief: service.running", "did not stay up")
	m.fails("worker: service.masked", "only systemd")
}

func TestServicesNeedARunningInitSystem(t *testing.T) {
	boot(t, testhost.OpenSSH).fails("cron: service.running", "neither systemd nor OpenRC is running")
}
