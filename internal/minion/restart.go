package minion

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
)

// successor is the process that a job has asked to take this one's place.
type successor struct {
	how execution.Restart
	// store leaves the job's result where the successor finds it.
	store func(*pb.Return) error
	// exec returns only if it fails.
	exec func() error
}

// jobsDaemon implements execution.Daemon for one job.
type jobsDaemon struct {
	otherJobs
	job    *runningJob
	master *master
}

func (d jobsDaemon) JobVariable() string { return jobVariable(d.own) }

func (d jobsDaemon) CheckConfig() error {
	if _, err := settings.LoadMinion(d.link.config.Settings.Dir); err != nil {
		return fmt.Errorf("the minion was not restarted, since it could not start again: %w", err)
	}
	return nil
}

func (d jobsDaemon) Afterwards(step func() error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.job.afterwards = append(d.job.afterwards, step)
}

func (d jobsDaemon) Restart(ctx context.Context, how execution.Restart) error {
	if err := errors.Join(d.mayReplace(), d.CheckConfig()); err != nil || how.Test {
		return err
	}
	if err := d.claimReplacing(); err != nil {
		return err
	}
	return d.succeedWith(ctx, &successor{how: how, exec: d.link.config.Self.Exec, store: func(result *pb.Return) error {
		_, err := d.keep(result)
		return err
	}})
}

func (d jobsDaemon) mayReplace() error {
	switch {
	case d.link.config.Self == nil:
		return errors.New("this minion shares its process with another program, and cannot replace it")
	case d.master.jid == "":
		return errors.New("a scheduled job cannot do that, since nobody would hear of a failure; run it with `natron exec`, or from the master's schedule")
	}
	return nil
}

// claimReplacing lasts until the job is released.
func (d jobsDaemon) claimReplacing() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.replacing != "" {
		return fmt.Errorf("job %s is restarting or upgrading this minion already", d.replacing)
	}
	d.replacing = d.own
	return nil
}

// succeedWith waits for the other jobs here as well as at the handover, since here the job can be killed.
func (d jobsDaemon) succeedWith(ctx context.Context, next *successor) error {
	if others := d.Running(); len(others) > 0 {
		d.master.Progress(0, 0, fmt.Sprintf("waiting for %d other jobs to end", len(others)))
	}
	if err := d.awaitOthers(ctx, next.how.Wait); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.job.successor = next
	return nil
}

func (o otherJobs) awaitOthers(ctx context.Context, limit time.Duration) error {
	var others []execution.RunningJob
	if o.await(ctx, limit, func() bool { others = o.Running(); return len(others) == 0 }) {
		return nil
	}
	names := make([]string, len(others))
	for i, other := range others {
		names[i] = other.JID + " (" + other.Function + ")"
	}
	return fmt.Errorf("nothing was changed, since other jobs still ran after %v: %s; kill them, or allow more time with wait=SECONDS", limit, strings.Join(names, ", "))
}

// handOver leaves a job's result to the successor, and ends Run with that. If it fails, the minion goes on.
func (m *minion) handOver(ctx context.Context, job *runningJob, next *successor, result *pb.Return) (err error) {
	defer func() {
		if err != nil {
			m.link.config.Self.Forget()
		}
	}()
	if err := (otherJobs{minion: m, own: job.GetJid()}).awaitOthers(ctx, next.how.Wait); err != nil {
		return err
	}
	if m.link.leaving.Load() {
		return errors.New("nothing was changed, since the minion was told to stop")
	}
	if err := next.store(result); err != nil {
		return fmt.Errorf("nothing was changed, since the result cannot be kept for the next process: %w", err)
	}
	m.mu.Lock()
	job.handedOver = true
	m.last = func() error {
		select {
		case <-m.link.config.Stopping:
			return nil
		default:
			return next.exec()
		}
	}
	m.mu.Unlock()
	m.link.leaving.Store(true)
	m.logOf(job.Job).Info("restarting")
	m.drain(ctx, next.how.Timeout+restartTime)
	return nil
}
