package state_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules/file"
	"github.com/natron-fleet/natron/internal/modules/state"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func newHost(t *testing.T, files map[string]string) *execution.Host {
	return executiontest.New(t, executiontest.Options{Files: files, Modules: []func() execution.Module{state.Module, file.Module}})
}

func apply(t *testing.T, host *execution.Host) {
	t.Helper()
	if result, err := host.Call(t.Context(), "state.apply", value.NewList(value.String("one")), nil); err != nil || result.Retcode != 0 {
		t.Fatal(err, value.Text(result.Value))
	}
}

// watchedFiles tells when it is asked for a listing.
type watchedFiles struct {
	execution.Files
	asked func()
}

func (f watchedFiles) List(ctx context.Context, env, folder string) ([]execution.File, error) {
	f.asked()
	return f.Files.List(ctx, env, folder)
}

func TestPillarAndListingShareOneRoundTrip(t *testing.T) {
	host, listed := newHost(t, map[string]string{"one.sls": "/: file.exists"}), make(chan struct{})
	host.Files = watchedFiles{host.Files, sync.OnceFunc(func() { close(listed) })}
	host.Pillar = func(context.Context) (*value.Map, error) {
		select {
		case <-listed:
			return value.NewMap(), nil
		case <-time.After(time.Minute):
			return nil, errors.New("the listing waits for the pillar")
		}
	}
	apply(t, host)
}

func TestAStatesUmaskHoldsForEveryFileOfATree(t *testing.T) {
	const count = 40
	target := t.TempDir()
	files := map[string]string{"one.sls": target + `: {file.recurse: [source: "salt://tree", umask: "057"]}`}
	for i := range count {
		files[fmt.Sprint("tree/", i)] = fmt.Sprint(i)
	}
	apply(t, newHost(t, files))
	for i := range count {
		if mode := testenv.Must(os.Stat(filepath.Join(target, fmt.Sprint(i)))).Mode(); mode != 0o620 {
			t.Errorf("file %d has the mode %v", i, mode)
		}
	}
}
