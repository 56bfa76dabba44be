package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

// upgradeRig is one deployed minion, under a master in this process that offers whatever the test likes.
type upgradeRig struct {
	*testing.T
	dir     string
	master  *master.Master
	client  *client.Client
	host    *testhost.Host
	offered atomic.Pointer[arch.Binary]
	// deployed is the minion's first binary, and path its place on the host.
	deployed arch.Binary
	path     string
}

// packQuickly is arch.Pack without the time that compressing takes.
func packQuickly(cpu arch.Arch, executable []byte) arch.Binary {
	var packed bytes.Buffer
	writer := testenv.Must(gzip.NewWriterLevel(&packed, gzip.NoCompression))
	testenv.Must(testenv.Must(writer.Write(executable)), writer.Close())
	return arch.Binary{
		Arch: cpu, Gzip: io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len())),
		SHA256: fmt.Sprintf("%x", sha256.Sum256(executable)), Size: int64(len(executable)),
	}
}

// builtMinion returns the real minion. Bytes at its end make another binary of it.
func builtMinion(t *testing.T, cpu arch.Arch, tail string) arch.Binary {
	return packQuickly(cpu, append(testenv.Must(os.ReadFile(testbin.Minion(t, cpu))), tail...))
}

// badMinion passes the checks before the restart, and then runs a script.
func badMinion(script string) arch.Binary {
	return packQuickly(arch.AMD64, []byte("#!/bin/sh\n[ \"$1\" != call ] || exit 0\n"+script+"\n"))
}

// linkAs builds a program with another version and range of protocols.
func linkAs(t *testing.T, output, program, release, protocols string) string {
	const variable = " -X github.com/natron-fleet/natron/internal/version."
	build := exec.Command(testenv.NeedTool(t, "go"), "build", "-o", output, "-ldflags", "-s -w"+variable+"release="+release+variable+"protocols="+protocols, "../../cmd/"+program)
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	return output
}

func startRig(t *testing.T, options testhost.Options, user string, first arch.Binary, files map[string]string) *upgradeRig {
	r := &upgradeRig{T: t, dir: t.TempDir(), host: testhost.Start(t, options), deployed: first, path: "/usr/local/bin/natron-minion"}
	if user != "root" {
		r.path = "/home/" + user + "/.local/bin/natron-minion"
	}
	r.offer(first)
	testenv.Must(0, mastertest.WriteFiles(r.dir, files))
	r.startMaster("0")
	t.Cleanup(r.stopMaster)
	one := mastertest.NewMinion("web1")
	testenv.Must(0, r.master.Worker.Fleet.Enrol(t.Context(), one.Key))
	session := testenv.Must(deploy.Connect(t.Context(), deploy.Target{
		Host: r.host.Addr, Users: []string{user}, Signers: []ssh.Signer{r.host.Signer}, HostKeys: []ssh.PublicKey{r.host.HostKey},
	}))
	defer session.Close()
	testenv.Must(session.Install(t.Context(), deploy.Minion{
		Binary: first, ID: one.ID, PublicKey: one.Key.GetPublicKey(), Key: testenv.Must(one.Pair.Seed()), CA: r.master.Worker.Master.CA,
		Config: []byte("master: " + testhost.Gateway + ":" + r.port()),
	}))
	testenv.Eventually(t, "the minion answers", func() bool { return r.run("test.version").Succeeded() })
	return r
}

func (r *upgradeRig) offer(binary arch.Binary) { r.offered.Store(&binary) }

func (r *upgradeRig) port() string {
	_, port, _ := net.SplitHostPort(r.master.Address())
	return port
}

func (r *upgradeRig) startMaster(port string) {
	text := fmt.Sprintf("root_dir: .\nbus_port: %s\nfile_roots: {base: [%s]}\n", port, filepath.Join(r.dir, "states"))
	testenv.Must(0, mastertest.WriteFiles(r.dir, map[string]string{"master": text}))
	r.master = testenv.Must(master.Start(context.Background(), master.Config{
		Settings: testenv.Must(settings.LoadMaster(r.dir)), Log: zap.NewNop(),
		Minion: func(arch.Arch) (arch.Binary, error) { return *r.offered.Load(), nil },
	}))
	if r.client == nil {
		r.client = testenv.Must(client.Local(r.dir))
		r.Cleanup(r.client.Close)
	}
}

func (r *upgradeRig) stopMaster() { r.master.Stop() }

// start sends a job, whose arguments with "=" are named. Its caller asks after it often, as an impatient one would.
func (r *upgradeRig) start(function string, words ...string) (wait func() client.Outcome) {
	call := client.Call{Target: "web1", Function: function, Args: value.NewList(), Kwargs: value.NewMap()}
	for _, word := range words {
		if name, text, named := strings.Cut(word, "="); named {
			call.Kwargs.Set(name, testenv.Must(value.ParseJSON([]byte(text))))
		} else {
			call.Args.Items = append(call.Args.Items, value.String(word))
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), commandTimeout)
	job := testenv.Must(r.client.Start(ctx, call))
	return func() (last client.Outcome) {
		defer cancel()
		defer job.Close()
		for outcome, err := range job.Outcomes(ctx, 200*time.Millisecond) {
			last = testenv.Must(outcome, err)
		}
		return last
	}
}

func (r *upgradeRig) run(function string, words ...string) client.Outcome {
	return r.start(function, words...)()
}

func (r *upgradeRig) expect(outcome client.Outcome, success bool, parts ...string) {
	r.Helper()
	text := value.Text(outcome.Result())
	if outcome.Succeeded() != success {
		log, _ := r.host.Try("cat /var/lib/natron/minion/minion.log /home/*/.local/share/natron/var/lib/natron/minion/minion.log 2>/dev/null || journalctl -u natron-minion")
		r.Fatalf("got %s\n%s", text, log)
	}
	testenv.WantText(r, text, parts...)
}

func (r *upgradeRig) await(condition string) {
	r.Helper()
	testenv.Eventually(r, condition, func() bool {
		_, err := r.host.Try(condition)
		return err == nil
	})
}

// settlesOn waits until a binary is in place and on record, one minion runs, and no upgrade has left anything.
func (r *upgradeRig) settlesOn(binary arch.Binary) {
	r.Helper()
	r.await(fmt.Sprintf(`sha256sum %s | grep -q %s; cat /etc/natron/minion.installed /home/*/.config/natron/minion.installed 2>/dev/null | grep -q %[2]s
		[ -z "$(find /usr/local /home /var/lib/natron -name '*trial*' -o -name 'upgrade.*' 2>/dev/null)" ]
		[ $(grep -slx natron-minion /proc/[0-9]*/comm | wc -l) = 1 ]`, r.path, binary.SHA256))
	r.expect(r.run("test.version"), true)
}

// starts counts the minion's start events.
func (r *upgradeRig) starts() (count int) {
	for _, err := range r.client.Events(r.Context(), client.EventQuery{Pattern: "salt/minion/web1/start", Since: time.Hour, StoredOnly: true}) {
		count += testenv.Must(1, err)
	}
	return count
}
