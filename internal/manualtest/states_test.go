package manualtest

import (
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testhost"
)

// succeeds is a state that says so under an ID.
func succeeds(id string) string { return id + ": test.succeed_without_changes\n" }

func states(t terminal) {
	t.startMaster()
	web1 := t.minion("web1", testhost.Systemd)
	web1.sh(offerNginx)
	t.save("pkg.installed")
	t.write("/srv/salt/nginx/sites.sls", succeeds("sites"))
	t.write("/srv/salt/nginx/nginx.conf", "server_name {{ grains.id }};\n")
	t.write("/srv/salt/users.sls", "ann: user.present\n")
	t.run("'web*' state.apply").says("Succeeded: 4 (changed=3)")
	web1.sh("systemctl is-active nginx; systemctl is-enabled nginx; cat /etc/nginx/nginx.conf").says("server_name web1;")
	t.run("nginx,users").says("ID: ann ... Result: None")

	web1.sh("cd; mkdir states pillar; echo '" + succeeds("alone") + "' >states/nginx.sls")
	web1.run("--file-root").says("ID: alone")
	web1.standIn("name=vim", "name=nginx")
	web1.run("state.single").says("Result: True")
}

func files(t terminal) {
	t.save("file_roots")
	t.write("/srv/salt/both.sls", succeeds("first"))
	t.write("/srv/formulas/one/both.sls", succeeds("second"))
	t.write("/srv/formulas/one/formula.sls", succeeds("formula"))
	t.write("/srv/dev/both.sls", succeeds("dev"))
	t.startMaster()
	t.minion("web1", testhost.OpenSSH)
	t.sh("natron exec web1 state.apply both,formula").says("ID: first", "ID: formula").lacks("second")
	t.sh("natron exec web1 state.apply both saltenv=dev").says("ID: dev")
}

func jinja(t terminal) {
	t.write("/srv/salt/lib.jinja", "{% macro listen(site) %}\n{{ site.prot }}\n{% endmacro %}\n")
	t.write("/srv/salt/nginx/init.sls", "{% from 'lib.jinja' import listen %}\n{% set site = {'port': 80} %}\n{{ listen(site) }}\n")
	t.slip(1, "natron-minion call --local state.apply nginx").shows("called from")
	// Without the settings, the tags' spaces and line ends would be part of the ID.
	t.write("/srv/salt/trimmed.sls", t.take("#jinja2").text+"tr{% if true %}\n  {% endif %}\n"+succeeds("immed"))
	t.sh("natron-minion call --local state.apply trimmed").says("ID: trimmed")
}

func pillar(t terminal) {
	t.save("ignore_missing")
	t.write("/srv/pillar/common.sls", t.take("defaults:").text)
	t.write("/srv/pillar/sibling.sls", "sibling: read\n")
	t.write("/srv/pillar/user.sls", "greeting: hello {{ name }}\n")
	t.write("/srv/pillar/users/bob.sls", "bob: read\n")
	t.write("/srv/pillar/db.sls", "password: for databases\n")
	t.startMaster()
	t.minion("db1", testhost.OpenSSH, "grains='{roles: [db]}'")
	t.minion("web1", testhost.OpenSSH)
	t.run("pillar.items").says("sibling: read", "users: ---------- ann: ---------- greeting: hello ann", "bob: read", "for databases")
	t.sh("natron exec web1 pillar.items").says("bob: read").lacks("for databases")
}

func targeting(t terminal) {
	t.write("master", t.take("nodegroups").text+"file_roots: {base: [/srv/salt], dev: [/srv/dev]}\n")
	t.write("/srv/salt/top.sls", t.take("more_top").text)
	t.write("/srv/salt/more_top.sls", "base: {web1: [more]}\n")
	for _, file := range []string{"salt/common", "salt/apt", "salt/more", "dev/tools"} {
		t.write("/srv/"+file+".sls", succeeds(file))
	}
	t.startMaster()
	t.minion("web1", testhost.OpenSSH, "grains='{roles: [web]}'")
	t.minion("db1", testhost.OpenSSH)
	t.sh("natron exec -N front test.ping").says("web1: True").lacks("db1")
	t.sh("natron exec -N pair test.ping").says("db1: True").lacks("web1")
	t.sh("natron exec web1 state.apply").says("salt/common", "salt/apt", "salt/more", "dev/tools")
}

func mine(t terminal) {
	t.write("/srv/pillar/top.sls", "base: {'web*': [mine]}\n")
	t.write("/srv/pillar/mine.sls", t.take("mine_functions").text)
	t.write("/srv/salt/servers.jinja", t.take("dictsort").text)
	t.write("/srv/salt/servers.sls", "/servers: {file.managed: [source: salt://servers.jinja, template: jinja]}\n")
	t.startMaster()
	web1 := t.minion("web1", testhost.OpenSSH)
	lb1 := t.minion("lb1", testhost.OpenSSH)
	t.sh("natron exec '*' state.apply servers")
	lb1.sh("cat /servers").says("server web1 " + web1.host.Addr + ":80")
	web1.sh("cat /servers").lacks("server")
	t.sh("natron run mine.get 'web*' network.ip_addrs").says(web1.host.Addr)
}

func schedule(t terminal) {
	t.write("/srv/pillar/top.sls", "base: {'*': [schedule]}\n")
	t.write("/srv/pillar/schedule.sls", t.take("splay").text)
	t.startMaster()
	t.minion("web1", testhost.OpenSSH)
	t.await("natron exec web1 schedule.list | grep highstate")
	t.run("schedule.list").says("backup:", "highstate:", "tidy:", "apt-get clean").lacks("error")
	t.run("disable_job").says("result: True")
}

func reactor(t terminal) {
	t.save("reactor:")
	t.save("first_run")
	t.write("/srv/salt/base.sls", "/reacted: file.touch\n")
	t.startMaster()
	t.minion("web1", testhost.OpenSSH).await("test -e /reacted")
}

func runners(t terminal) {
	// Only an init system brings a minion back after a reboot.
	t.scaleway(fakecloud.Hosts(testhost.Systemd))
	t.scalewayProfile("small")
	t.write("/srv/salt/nginx.sls", "/configured: file.touch\n")
	t.write("/srv/salt/orch/deploy.sls", "deployed-{{ pillar['version'] }}: test.succeed_without_changes\n")
	t.startMaster()
	t.run("manage.status").says("down:", "up:")
	t.run("cloud.profile").says("web1:", "web2:")
	t.sh("natron exec web1 state.apply nginx")
	jid := t.run("list_jobs").says("state.apply").lacks("cloud.profile").text()[:20]
	t.standIn("20240301101500000000", jid)
	t.run("lookup_jid").says("/configured")
	following := t.start("state.event")
	t.run("state.orchestrate").says("deployed-2")

	t.write("/srv/salt/orch/machine.sls", t.take("salt.wait_for_event").text)
	t.sh("natron run state.orchestrate orch.machine pillar='{name: web3}'").says("Succeeded: 4 (changed=4)")
	following.comesToSay("salt/cloud/web3/created")
}

func jobs(t terminal) {
	t.write("/srv/salt/postgres.sls", "/postgres: file.touch\n")
	t.startMaster()
	t.minion("web1", testhost.Systemd).sh(offerNginx + "\ndpkg -i /srv/apt/nginx.deb; systemctl start nginx")
	t.minion("db1", testhost.OpenSSH, "grains='{role: db}'")
	t.run("is-active").says("web1: active")
	t.run("postgres").says("db1:", "Result: None").lacks("web1")
	t.run("service.restart").says("web1: True")
	t.run("list_jobs").says("cmd.run", "state.apply", "service.restart")
}

func doctor(t terminal) {
	t.write("/etc/salt/cloud.maps.d/fleet.map", "local: [web1]\n")
	t.write("/srv/salt/db/init.sls", strings.Repeat("\n", 9)+"{% if pillar.get('db') %}\napp:\n  mysql_database.present: []\n{% endif %}\n")
	t.try(t.take("natron doctor")).exits(1).shows("state-function")
	t.sh("rm -r /srv/salt/db")
	t.run("--out json").says(`"errors": 0`)
}

func salt(t terminal) {
	fake := t.scaleway(fakecloud.Hosts(testhost.OpenSSH))
	fake.AddServer(fakescaleway.Foreign{Name: "web1", Keys: []string{t.keyFile()}})
	t.scalewayProfile("web")
	t.write("cloud", "key_filename: /root/.ssh/id_ed25519\n")
	t.write("cloud.maps.d/fleet.map", "web: [web1]\n")
	t.write("/srv/salt/top.sls", "base: {'*': [base]}\n")
	t.write("/srv/salt/base.sls", "/made: file.touch\n")
	const contents = "find /etc/salt /srv -printf '%p %T@\n'"
	before := t.sh("mv /etc/natron /etc/salt; " + contents).text()

	t.run("natron doctor").says("Errors: 0")
	t.run("natron-master")
	t.await("natron key")
	t.run("export")
	t.await("natron cloud -Q | grep running")
	t.run("--adopt").says("web1: adopted")
	t.run("test=True").says("web1:", "Result: None")
	if after := t.sh(contents).text(); after != before {
		t.tb.Errorf("Salt's files were\n%s\nand are\n%s", before, after)
	}
}
