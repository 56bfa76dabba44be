package manualtest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// checkOut leaves the user in a built checkout, with Natron installed nowhere else.
func (t terminal) checkOut() {
	const folder = "/opt/checkout"
	t.host.Run(t.tb, "mkdir -p "+folder+"/bin; mv /usr/bin/natron* "+folder+"/bin")
	t.copyIn(repository+"/Makefile", folder+"/Makefile", 0o644)
	testenv.Must(0, fs.WalkDir(os.DirFS(repository), "examples", func(path string, entry fs.DirEntry, err error) error {
		if strings.HasPrefix(path, "examples/demo") && !entry.IsDir() {
			t.copyIn(filepath.Join(repository, path), filepath.Join(folder, path), 0o644)
		}
		return err
	}))
	t.sh("cd " + folder)
}

func readme(t terminal) {
	t.checkOut()
	web1 := t.neighbour("web1", testhost.Systemd)
	t.route("192.0.2.10", web1)

	t.run("make demo").says("salt/cloud/demo3/created", "demo2, made from the profile local", "demo1: destroyed")
	t.run("make build")
	t.run("> $NATRON_CONFIG_DIR/cloud.providers")
	t.run("natron-master")
	t.await("natron key")
	t.run("--provider hosts").says("web1: created")
	t.run("natron exec").says("web1: x86_64")
	t.run("natron events").says("salt/cloud/web1/created")
	t.run("natron cloud -d").says("web1: destroyed")
	web1.sh("! pgrep natron-minion")
}

func TestTheREADMEWorksWithoutRoot(t *testing.T) {
	t.Parallel()
	desk := sitDown(t, readPage(t, "README.md"))
	desk.install("/usr/bin")
	plain := desk.as("plain")
	readme(plain)
	plain.sh("rm $NATRON_CONFIG_DIR/cloud.providers; natron cloud -p local web1").says("size: isolated")
}

func TestANewUsersSlipsEachNameTheNextStep(t *testing.T) {
	t.Parallel()
	root := sitDown(t, nil)
	root.install("/usr/bin")
	plain := root.as("plain")

	root.slip(1, "natron key -c /etc/slat").says("no configuration folder", "/etc/slat", "create it")
	root.startMaster().says(`"address": "*:4222"`, `"config": "/etc/natron"`)
	root.slip(1, "natron-master").says("another master is using /var/lib/natron")
	plain.slip(1, "natron key").says("start natron-master, run this as the master's user, or name its folder with -c")
	plain.slip(1, "natron-master").says("4222", "address already in use", "set another bus_port")

	root.sh("natron access issue ann --role operate; natron --credential=~/ann.cred key")
	root.slip(64, "natron clod -Q").says(`did you mean "cloud"?`)
	root.slip(64, "natron keys").says(`did you mean "key"?`)
	root.slip(64, "natron exec web1 cmd.run uname -m").says("quote the whole of that")
	root.slip(2, "touch a b; natron exec * test.ping").says(`"a" is a file here: quote a glob`)
	root.slip(2, "natron exec web1 test.ping").says("No minions matched").lacks("quote")

	// A test host is a container with a user namespace of its own.
	root.slip(1, "natron cloud -p local box1").says("try as another user", "isolate: False")
	root.sh("natron cloud -p local box1 isolate=False")
	root.slip(1, "natron exec box1 test.pign").says(`did you mean "test.ping"?`)
	root.sh("natron cloud -d box1")

	root.sh("mkdir other; echo 'hosts: {driver: saltify}' >other/cloud.providers")
	root.slip(1, "natron cloud --config-dir=~/other --provider hosts web1").says("the master's /etc/natron/cloud.providers")
	root.sh("mkdir /etc/natron; mv other/* /etc/natron")
	root.slip(1, "natron cloud -p hosts web1").says("give it as --provider")
	root.slip(1, "natron cloud --provider hosts web1 ssh_host=localhost").says("set key_filename, password or ssh_agent")
	root.slip(1, "natron cloud --provider hosts web1 ssh_host=localhost key_filename=~/id").says("/root/id does not exist")
	for _, host := range []string{"admin@localhost", "localhost:22"} {
		root.slip(1, "natron cloud --provider hosts web1 password=any ssh_host="+host).says("give the user as ssh_username, and the port as ssh_port")
	}
	root.stopMaster()
	root.slip(1, "natron key").says("no master answers at 127.0.0.1:4222: start natron-master")
}
