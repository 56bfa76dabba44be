package hosttest

import (
	"testing"

	"github.com/natron-fleet/natron/internal/testhost"
)

const publicKey = "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

func TestANewUserGetsKeysJobsFilesAndAClone(t *testing.T) {
	m := boot(t, testhost.OpenSSH)
	m.publish(`mkdir app; echo run >app/run; tar czf app.tgz app; sha256sum app.tgz >SUMS
git init -q /srv/up; git -C /srv/up -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m one; chown -R 2345 /srv/up`)
	const sls = `
deploy: {user.present: [uid: 2345]}
key: {ssh_auth.present: [name: ` + publicKey + `, user: deploy]}
known: {ssh_known_hosts.present: [name: git.example.com, user: deploy, key: ` + publicKey + `]}
job: {cron.present: [name: date, user: deploy, minute: random]}
variable: {cron.env_present: [name: MAILTO, user: deploy]}
file: {file.managed: [name: /home/deploy/a/secret, contents: x, user: deploy, group: deploy, mode: 600, makedirs: true]}
app: {archive.extracted: [name: /opt, source: "$URL/app.tgz", source_hash: "$URL/SUMS", user: deploy]}
clone: {git.latest: [name: /srv/up, target: /home/deploy/clone, user: deploy]}
name: {git.config_set: [name: user.name, value: Deploy, user: deploy, global: true]}
`
	m.apply(sls, "test=True")
	m.expect("ls /var/spool/cron/crontabs", "")
	m.converge(sls)
	m.expect("cd /home/deploy; stat -c '%U %a' .ssh .ssh/authorized_keys a a/secret; stat -c %U /opt /opt/app/run clone/.git .gitconfig",
		"deploy 700\ndeploy 600\ndeploy 700\ndeploy 600\nroot\ndeploy\ndeploy\ndeploy")
	m.expect(`crontab -u deploy -l | sed 's/^[0-9]* /N /'`, "# Lines below here are managed by Salt, do not edit\nMAILTO=\"\"\n# SALT_CRON_IDENTIFIER:date\nN * * * * date")
	if downloads := m.asked("app.tgz"); downloads != 1 {
		t.Errorf("the archive was downloaded %d times", downloads)
	}
	m.converge(`
key: {ssh_auth.absent: [name: ` + publicKey + `, user: deploy]}
job: {cron.absent: [name: date, user: deploy]}
variable: {cron.env_absent: [name: MAILTO, user: deploy]}
`)
	m.expect("cat /home/deploy/.ssh/authorized_keys; crontab -u deploy -l | wc -l", "1")
	m.fails("job: {cron.present: [name: date, minute: 61]}", "bad minute")
}

func TestALinkInAHomeCannotSendAKeyElsewhere(t *testing.T) {
	m := boot(t, testhost.OpenSSH)
	for _, plant := range []string{"ln -s /root/.ssh .ssh", "mkdir .ssh; ln -s /etc/shadow .ssh/authorized_keys", "mkdir .ssh; ln -s /etc/nologin .ssh/authorized_keys"} {
		m.sh("cd /home/plain; rm -rf .ssh; su plain -c '" + plant + "'")
		before := m.snapshot()
		m.fails("key: {ssh_auth.present: [name: "+publicKey+", user: plain]}", "will not follow the link")
		m.unchangedSince(before, "refused")
	}
}

func TestAMountedFileIsWrittenInPlace(t *testing.T) {
	m := boot(t, testhost.OpenSSH)
	m.sh(`echo '127.0.0.1 localhost' >/srv/hosts; mount --bind /srv/hosts /etc/hosts
mkdir /opt/sealed; touch /opt/sealed/conf; mount --bind -o ro /opt/sealed /opt/sealed
echo 'a long old text' >/srv/conf; mount --bind /srv/conf /opt/sealed/conf`)
	m.converge(`
db: {host.present: [ip: 192.0.2.1]}
/opt/sealed/conf: {file.managed: [contents: new, mode: 600]}
/proc/sys/net/ipv4/ip_default_ttl: {file.managed: [contents: 63]}
`)
	m.expect("cat /srv/hosts /srv/conf; stat -c %a /srv/conf; ls -A /etc | grep -c '^.natron' || true", "127.0.0.1 localhost\n192.0.2.1\t\tdb\nnew\n600\n0")
}
