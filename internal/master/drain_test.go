package master_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestARollingRestartOfMastersLosesNoRequest(t *testing.T) {
	t.Parallel()
	cluster := mastertest.StartCluster(t, "")
	files := map[string]string{
		"master": "pillar_roots: {base: [pillar]}\n", "pillar/top.sls": "base: {'*': [slow]}\n",
		"pillar/slow.sls": "{% do salt.test.sleep(0.1) %}\nword: rendered\n",
	}
	masters := []*mastertest.Master{cluster.Master(files), cluster.Master(files)}
	newIdentity("web").join(t, masters[0])
	operator := testenv.Must(client.Local(masters[0].Settings.Dir))
	defer operator.Close()
	marks := filepath.Join(t.TempDir(), "marks")

	run := func(ctx context.Context, want, function, argument string) error {
		call := client.Call{Target: "web", Function: function, Args: value.Strings([]string{argument})}
		for outcome, err := range operator.Run(ctx, call, client.Rollout{Patience: time.Second}) {
			if err == nil && value.Text(outcome.Result()) != want {
				err = fmt.Errorf("%s gave %s", function, value.Text(outcome.Result()))
			}
			return err
		}
		return errors.New("no outcome")
	}
	requests := []func(context.Context) error{
		func(ctx context.Context) error { return run(ctx, "", "cmd.run", "echo >>"+marks) },
		func(ctx context.Context) error { return run(ctx, "rendered", "pillar.get", "word") },
		func(ctx context.Context) error {
			_, err := operator.Keys(ctx, "*")
			return err
		},
		func(ctx context.Context) error {
			result, err := operator.Runner(ctx, client.MasterCall{Function: "manage.up"})
			if err == nil && result.Retcode != 0 {
				err = errors.New(value.Text(result.Value))
			}
			return err
		},
	}
	asking, stop := context.WithCancel(t.Context())
	var askers sync.WaitGroup
	defer askers.Wait()
	defer stop()
	answered := make([]atomic.Int64, len(requests))
	for i, request := range requests {
		askers.Go(func() {
			for ; asking.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if err := request(t.Context()); err != nil {
					t.Errorf("request %d: %v", i, err)
				}
				answered[i].Add(1)
			}
		})
	}
	for i, m := range masters {
		for kind := range answered {
			before := answered[kind].Load()
			testenv.Eventually(t, "requests are answered", func() bool { return answered[kind].Load() > before })
		}
		m.Drain()
		m.Close()
		masters[i] = mastertest.Resume(t, m.Settings.Dir)
	}
	stop()
	askers.Wait()
	if ran := strings.Count(string(testenv.Must(os.ReadFile(marks))), "\n"); int64(ran) != answered[0].Load() {
		t.Errorf("%d commands ran %d times", answered[0].Load(), ran)
	}
}
