package value

import (
	"context"
	"runtime"
	"strings"
	"testing"
)

func TestLargeTasksTakeTurnsAndSmallOnesNeverWait(t *testing.T) {
	var budget Budget
	var endOne func()
	for range max(1, runtime.GOMAXPROCS(0)/2) {
		var ctx context.Context
		ctx, endOne = budget.Share(t.Context())
		for range 2 {
			if err := Hold(ctx, 2*smallShare); err != nil {
				t.Fatal(err)
			}
		}
	}
	// With a context that has ended, a task fails where it would wait.
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	aliases := []byte("a: &a [" + strings.Repeat("1,", 500) + "]\nb: [" + strings.Repeat("*a,", 500) + "]")
	medium := strings.Repeat("- 1\n", 30_000)
	for name, c := range map[string]struct {
		work  func(context.Context) error
		waits bool
	}{
		"a small render":  {func(ctx context.Context) error { return Hold(ctx, 1<<20) }, false},
		"a large render":  {func(ctx context.Context) error { return Hold(ctx, 32<<20) }, true},
		"a long text":     {func(ctx context.Context) error { return AffordDocument(ctx, strings.Repeat("x", 8<<20)) }, true},
		"one medium file": {func(ctx context.Context) error { return AffordDocument(ctx, medium) }, false},
		"two medium files": {func(ctx context.Context) error {
			_ = AffordDocument(ctx, medium)
			return AffordDocument(ctx, medium)
		}, true},
		"aliases": {func(ctx context.Context) error {
			_, err := ParseWrittenYAML(ctx, "f", aliases)
			return err
		}, true},
	} {
		ctx, end := budget.Share(impatient)
		if err := c.work(ctx); (err != nil) != c.waits {
			t.Errorf("%s: %v", name, err)
		}
		end()
	}
	endOne()
	ctx, end := budget.Share(t.Context())
	defer end()
	if err := Hold(ctx, 2*smallShare); err != nil {
		t.Error(err)
	}
}
