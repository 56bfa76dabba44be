package state_test

import (
	"context"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state"
)

// watcher is a master that passes on the notes of progress.
type watcher struct {
	execution.Master
	notes chan string
}

func (w watcher) Progress(_, _ int, what string) { w.notes <- what }

func TestASecondRunWaitsForTheFirstUnlessToldNotTo(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	host := newHost(t, map[string]string{"main.sls": "a: test.nop"})
	_, unlock, err := state.Lock(ctx, host, false)
	if err != nil {
		t.Fatal(err)
	}
	apply(t, host, "main", "queue=False").mustMention(t, "another state run is under way")
	call(ctx, t, host, "state.show_sls", "main").mustMention(t, "'nop'")
	impatient, giveUp := context.WithTimeout(ctx, time.Millisecond)
	defer giveUp()
	call(impatient, t, host, "state.apply", "main").mustMention(t, "gave up waiting")

	master, ended := watcher{notes: make(chan string, 2)}, make(chan outcome)
	host.Master = master
	go func() { ended <- call(ctx, t, host, "state.apply", "main") }()
	if note := <-master.notes; note == "test.nop a" {
		t.Fatal("the second run did not wait")
	}
	unlock()
	if ran := <-ended; ran.brief() != "a" || <-master.notes != "test.nop a" {
		t.Errorf("got %s", ran.brief())
	}
}
