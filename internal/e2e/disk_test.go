package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

const noRoom = "out of room"

// smallDisk is a master whose data folder has a file system to itself.
type smallDisk struct {
	*Master
	// filler is the file with which something else takes the room.
	filler string
}

func startOnSmallDisk(t *testing.T, files map[string]string) smallDisk {
	t.Parallel()
	m := Start(t, files)
	m.Signal(syscall.SIGTERM)
	disk := filepath.Join(m.Dir, "var")
	testenv.Must(disk, unix.Mount("small", disk, "tmpfs", 0, "size=160m"))
	t.Cleanup(func() { _ = unix.Unmount(disk, unix.MNT_DETACH) })
	m.Restart()
	return smallDisk{m, filepath.Join(disk, "filler")}
}

// fill takes every block that is free.
func (d smallDisk) fill() {
	file := testenv.Must(os.OpenFile(d.filler, os.O_CREATE|os.O_WRONLY, 0o600))
	defer file.Close()
	for size := int64(16 << 20); size >= 4096; {
		if unix.Fallocate(int(file.Fd()), 0, testenv.Must(file.Stat()).Size(), size) != nil {
			size /= 2
		}
	}
}

// startWaitingJob starts a job that ends, with some output, once the test calls end.
func startWaitingJob(t *testing.T, m *Master, id, then string) (ended <-chan Result, end func()) {
	gate := filepath.Join(t.TempDir(), "gate")
	ended = inBackground(m, "exec", "-t", "1", id, "cmd.run", fmt.Sprintf("touch %s.reached; until [ -e %[1]s ]; do sleep 0.05; done; %s", gate, then))
	testenv.Eventually(t, "the job runs", func() bool {
		_, err := os.Stat(gate + ".reached")
		return err == nil
	})
	return ended, func() { testenv.Must(gate, os.WriteFile(gate, nil, 0o600)) }
}

func TestAFullDiskRefusesNewWorkKeepsTheRestGoingAndRecovers(t *testing.T) {
	d := startOnSmallDisk(t, map[string]string{
		"cloud.providers": "here: {driver: local}\n",
		"cloud.profiles":  "folder: {provider: here, isolate: False, deploy: False}\n",
		"master":          "reactor: [{'salt/cloud/*/destroyed': [gone.sls]}]\n",
		"gone.sls":        "note:\n  local.cmd.run:\n    - tgt: web\n    - arg: [touch $DIR/reacted]\n",
	})
	reacted := func() bool {
		_, err := os.Stat(d.Dir + "/reacted")
		return err == nil
	}
	d.AddPlainMinion("web", nil)
	d.Run("access", "issue", "alice", "--role", "operate")
	d.Run("cloud", "-p", "folder", "old")
	running, end := startWaitingJob(t, d.Master, "web", "echo finished")

	d.fill()
	testenv.WantText(t, d.Expect(1, "cloud", "-p", "folder", "new").Err, noRoom, "only destroys", "MiB free")
	testenv.WantText(t, d.Expect(1, "exec", "--credential", "alice.cred", "web", "test.ping").Err, noRoom, "only an admin's")
	testenv.WantText(t, d.Expect(1, "exec", "web", "event.send", "some/tag").Out, noRoom)
	end()
	testenv.WantText(t, (<-running).Out, "finished")

	d.fill()
	d.Signal(syscall.SIGKILL)
	d.Restart()
	equal(t, "the keys", d.Keys(), "web")
	testenv.WantText(t, d.storedEvents("salt/job/*/ret/web"), "finished")
	testenv.WantText(t, d.Run("cloud", "-Q").Out, "old")
	d.Run("cloud", "-y", "-d", "old")
	testenv.WantText(t, d.Log(), "new work is refused")
	equal(t, "a reaction on the full disk", reacted(), false)

	d.Run("exec", "--queue-for", "1m", "web", "file.remove", d.filler)
	d.Run("cloud", "-p", "folder", "new")
	d.Run("exec", "--credential", "alice.cred", "web", "test.ping")
	testenv.Eventually(t, "the reaction that waited has run", reacted)
	testenv.Eventually(t, "the reserve is whole", func() bool { return testenv.Must(os.Stat(d.Dir+"/var/lib/natron/reserve")).Size() == 32<<20 })
	if strings.Contains(d.Log(), "write error") {
		t.Error("the server met the full disk")
	}
}

func TestALargeResultWaitsOnItsMinionForRoom(t *testing.T) {
	d := startOnSmallDisk(t, nil)
	web := d.AddPlainMinion("web", nil)
	running, end := startWaitingJob(t, d.Master, "web", "seq 200000")
	d.fill()
	end()
	testenv.Eventually(t, "the result is on the minion's disk", func() bool {
		kept, _ := filepath.Glob(web.Dir + "/var/lib/natron/minion/results.1/2*")
		return len(kept) > 0
	})
	testenv.Must(d, os.Remove(d.filler))
	if result := <-running; result.Code != 0 || !strings.Contains(result.Out, "200000") {
		t.Errorf("exit code %d: %.300s%s", result.Code, result.Out, result.Err)
	}
}

func TestNothingIsLostToAProgramThatTakesEveryBlockAsItComesFree(t *testing.T) {
	d := startOnSmallDisk(t, nil)
	d.AddPlainMinion("web", nil)
	filling, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		for filling.Err() == nil {
			d.fill()
			time.Sleep(50 * time.Microsecond)
		}
		close(stopped)
	}()
	var acknowledged []string
	testenv.Eventually(t, "a write has failed, or the reserve is gone", func() bool {
		name := fmt.Sprint("g", time.Now().UnixNano())
		writing := inBackground(d.Master, "key", "--grains", "web", name+"="+strings.Repeat("x", 5000))
		select {
		case result := <-writing:
			if result.Code == 0 {
				acknowledged = append(acknowledged, name)
			}
			if strings.Contains(result.Err, noRoom) {
				return true
			}
		case <-time.After(time.Second):
		}
		return strings.Contains(d.Log(), "the master starts again")
	})
	stop()
	<-stopped
	testenv.Must(d, os.Remove(d.filler))
	testenv.Eventually(t, "jobs run again", func() bool { return d.Try("exec", "web", "test.ping").Code == 0 })
	d.Run("key", "--grains", "web", "later=yes")
	d.Restart()
	testenv.WantText(t, value.Text(d.Run("key", "--grains", "web", "--out=json").Field("web")), append(acknowledged, "later")...)
}
