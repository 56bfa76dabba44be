package grains

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func configuredMinion(t *testing.T) settings.Minion {
	custom := testenv.Must(value.ParseYAML("", []byte("{id: other, os: Custom, roles: [web], rack: 1}"))).(*value.Map)
	return settings.Minion{ID: "web1", Dir: t.TempDir(), RootDir: t.TempDir(), Masters: []string{"salt:4222"}, Grains: custom}
}

func TestStoredGrainsLieOverConfiguredAndCoreOnes(t *testing.T) {
	configured := configuredMinion(t)
	err := Change(configured.DataDir(), testenv.Must(Load(configured))(), func(all *value.Map) error {
		all.Set("roles", value.Strings([]string{"yes"}))
		all.Delete("rack")
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	loaded := testenv.Must(Load(configured))()
	for name, want := range map[string]string{"id": "'web1'", "os": "'Custom'", "kernel": "'Linux'", "master": "'salt'", "roles": "['yes']"} {
		if got, ok := loaded.Get(name); !ok || value.Repr(got) != want {
			t.Errorf("%s: got %v, want %s", name, got, want)
		}
	}
	if _, kept := loaded.Get("rack"); kept || len(testenv.Must(os.ReadDir(configured.Dir))) > 0 {
		t.Errorf("the removed grain came back (%v), or the configuration folder was written to", kept)
	}
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	configured := configuredMinion(t)
	var jobs sync.WaitGroup
	for i := range 10 {
		current := testenv.Must(Load(configured))()
		jobs.Go(func() {
			if err := Change(configured.DataDir(), current, func(all *value.Map) error {
				all.Branch("jobs").Set(fmt.Sprint(i), value.None{})
				return nil
			}); err != nil {
				t.Error(err)
			}
		})
	}
	jobs.Wait()
	if got := testenv.Must(Load(configured))().Branch("jobs"); got.Len() != 10 {
		t.Errorf("got %s", value.Repr(got))
	}
}

func TestUnreadableStoredGrainsAreAnErrorAndAreKept(t *testing.T) {
	for _, text := range []string{"format: 2", "set: [", ""} {
		configured := configuredMinion(t)
		path := filepath.Join(configured.DataDir(), storedFile)
		if err := errors.Join(os.MkdirAll(configured.DataDir(), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		_, err := Load(configured)
		testenv.WantText(t, fmt.Sprint(err), path, "repair")
		err = Change(configured.DataDir(), value.NewMap(), func(all *value.Map) error { all.Branch("new"); return nil })
		if err == nil || string(testenv.Must(os.ReadFile(path))) != text {
			t.Errorf("%q was overwritten", text)
		}
	}
}

func TestEveryCoreGrainIsAFactOrAHostName(t *testing.T) {
	for e := range Core().All() {
		if IsFact(e.KeyText()) == IsHostName(e.KeyText()) {
			t.Errorf("%s must be in exactly one list", e.KeyText())
		}
	}
}
