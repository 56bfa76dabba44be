package master_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func usedDataFolder(t *testing.T) (configDir, dataDir string) {
	m := mastertest.Start(t, nil)
	for i := range 20 {
		newIdentity(fmt.Sprint("web", i)).enrol(t, m)
	}
	m.Close()
	return m.Settings.Dir, m.Settings.DataDir()
}

func TestDamagedDataFolderStopsTheMasterEveryTime(t *testing.T) {
	_, othersData := usedDataFolder(t)
	const streams = "bus/jetstream/CORE/streams/"
	remove := func(name string) func(string) error {
		return func(data string) error { return os.RemoveAll(filepath.Join(data, name)) }
	}
	write := func(name, text string) func(string) error {
		return func(data string) error { return os.WriteFile(filepath.Join(data, name), []byte(text), 0o600) }
	}
	for name, damage := range map[string]func(data string) error{
		"no format":            remove("format"),
		"a later format":       write("format", "2\n"),
		"no secrets":           remove("secrets"),
		"no CA key":            remove("secrets/ca.key"),
		"an emptied secret":    write("secrets/installation.secret", ""),
		"no bus":               remove("bus"),
		"an empty bus":         remove("bus/jetstream"),
		"no lifecycle stream":  remove(streams + "LIFECYCLE"),
		"no stored keys":       remove(streams + "KV_keys/msgs"),
		"garbage for its keys": write(streams+"KV_keys/msgs/1.blk", "garbage"),
		"a key overwritten": func(data string) error {
			path := filepath.Join(data, streams, "KV_keys/msgs/1.blk")
			block := testenv.Must(os.ReadFile(path))
			block[bytes.LastIndex(block, []byte("web7"))] = 'X'
			return os.WriteFile(path, block, 0o600)
		},
		"half of its keys": func(data string) error {
			path := filepath.Join(data, streams, "KV_keys/msgs/1.blk")
			return os.Truncate(path, testenv.Must(os.Stat(path)).Size()/2)
		},
		"another's secrets": func(data string) error {
			return errors.Join(os.RemoveAll(data+"/secrets"), os.CopyFS(data+"/secrets", os.DirFS(othersData+"/secrets")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, data := usedDataFolder(t)
			if err := damage(data); err != nil {
				t.Fatal(err)
			}
			for start := range 2 {
				m, err := mastertest.Open(dir)
				if err == nil {
					m.Close()
					t.Fatalf("start %d succeeded", start+1)
				}
				testenv.WantText(t, err.Error(), data)
			}
		})
	}
}

func TestKeysAndCASurviveARestartAndASecondMasterIsRefused(t *testing.T) {
	dir, data := usedDataFolder(t)
	ca := testenv.Must(os.ReadFile(data + "/secrets/ca.pem"))
	m := mastertest.Resume(t, dir)
	if keys := testenv.Must(m.Client.Keys(t.Context(), "")); len(keys) != 20 || !bytes.Equal(m.Worker.Master.CA, ca) {
		t.Errorf("%d keys", len(keys))
	}
	_, err := mastertest.Open(dir)
	testenv.WantText(t, fmt.Sprint(err), "another master is using")
}

func TestFirstStartThatWasCutShortIsDoneAgain(t *testing.T) {
	dir := t.TempDir()
	if err := mastertest.WriteFiles(dir, map[string]string{"var/lib/natron/format": "initialising\n", "var/lib/natron/secrets/ca.pem": "half"}); err != nil {
		t.Fatal(err)
	}
	newIdentity("web1").join(t, mastertest.Resume(t, dir))
}
