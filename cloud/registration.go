package cloud

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/diagnosis"
	"github.com/natron-fleet/natron/internal/process"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// diagnoseAfter spares a good deploy the diagnosis, and diagnoseEvery is the pause between two.
	diagnoseAfter, diagnoseEvery = 2 * time.Second, time.Second
	// lastWords bounds each question to the host once the wait is over.
	lastWords = 15 * time.Second
	// busyMaster is how long the master may take over each step of a connection from its own host, and not count as busy.
	busyMaster = time.Second
)

// awaitMinion waits for the minion to answer. Meanwhile the host is asked why it does not, and an answer
// that leaves no hope ends the wait.
func (d *deployment) awaitMinion(ctx context.Context, key *pb.MinionKey) error {
	masters, _ := d.masters()
	where := strings.Join(masters, " or ")
	waiting, stop := d.progress(ctx)
	defer stop()
	waiting("the minion has not reached " + where + " yet")
	limit := d.provider.options.MinionTimeout
	patience, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	diagnosed := make(chan *diagnosis.Report, 1)
	go func() {
		defer cancel()
		diagnosed <- d.watch(patience, key)
	}()
	err := d.Fleet.Await(patience, key)
	cancel()
	report := <-diagnosed
	if err == nil || ctx.Err() != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, lastWords)
	defer cancel()
	// It may have got through while the last diagnosis was on its way.
	if d.Fleet.Ping(asking, key) == nil {
		return nil
	}
	text := "the minion was installed, but did not reach the master at " + where
	if report != nil {
		text += ":" + describeFaults(*report)
		if !report.Hopeless() {
			text += fmt.Sprintf("\nThat lasted for %v; if it passes by itself, raise wait_for_network_timeout.", d.provider.options.NetworkTimeout)
		}
	} else if last, err := d.diagnose(asking, key); err != nil {
		text += fmt.Sprintf(" within %v (wait_for_minion_timeout), and the host could not say why: %v", limit, err)
	} else {
		text += fmt.Sprintf(" within %v (wait_for_minion_timeout):%s", limit, describeFaults(last))
	}
	asking, cancel = context.WithTimeout(ctx, lastWords)
	defer cancel()
	if log := d.host.MinionLog(asking); log != "" {
		text += "\nIts log ends:\n" + log
	}
	return codeMinion.Mark(errors.New(text))
}

func describeFaults(report diagnosis.Report) (text string) {
	for _, fault := range report.Faults() {
		text += "\n" + fault.String()
	}
	if text == "" {
		return "\nthe minion runs and can log in, but has not answered; look at the load of the machine and of the master"
	}
	return text
}

// watch diagnoses over and over. It returns a report whose faults cannot pass or have not passed, or nil when ctx ends.
func (d *deployment) watch(ctx context.Context, key *pb.MinionKey) *diagnosis.Report {
	var faultySince time.Time
	for pause := diagnoseAfter; process.Sleep(ctx, pause) == nil; {
		began := time.Now()
		report, err := d.diagnose(ctx, key)
		switch pause = diagnoseEvery; {
		case err == nil && report.Hopeless():
			return &report
		case err != nil || len(report.Faults()) == 0 || d.masterMayBeBusy(ctx, report):
			// More questions would add to the load that is the likely cause.
			faultySince, pause = time.Time{}, 2*diagnoseAfter
		case faultySince.IsZero():
			faultySince = began
		case time.Since(faultySince) >= d.provider.options.NetworkTimeout:
			return &report
		}
	}
	return nil
}

// diagnose adds to the host's findings what only the master knows: whether the key is the accepted one.
func (d *deployment) diagnose(ctx context.Context, key *pb.MinionKey) (diagnosis.Report, error) {
	text, err := d.host.Diagnose(ctx)
	if err != nil {
		return diagnosis.Report{}, err
	}
	report, err := diagnosis.Parse(text)
	fault := diagnosis.Finding{Cause: diagnosis.Key, Lasting: true}
	switch {
	case report.PublicKey != "" && report.PublicKey != key.GetPublicKey():
		fault.Text, fault.Next = "the host's key file is no longer the one that this deploy wrote", "see that nothing else deploys to this host, then try again"
	case d.Fleet.Key(key.GetId()).GetPublicKey() != key.GetPublicKey():
		fault.Text, fault.Next = "the key of "+key.GetId()+" was deleted or replaced on the master during the deploy", "find what did that, then try again"
	default:
		return report, err
	}
	return diagnosis.Report{Minion: fault}, nil
}

// masterMayBeBusy reports whether the master itself may be the reason for what the host has found.
func (d *deployment) masterMayBeBusy(ctx context.Context, report diagnosis.Report) bool {
	// The key is an accepted one, and a master that is behind with its logins refuses those too.
	if slices.ContainsFunc(report.Masters, func(f diagnosis.Finding) bool { return f.Cause == diagnosis.Key }) {
		return report.Minion.Cause == diagnosis.None
	}
	return d.prober(new(net.Dialer).DialContext, busyMaster).Probe(ctx, d.Environment.BusAddress).Cause != diagnosis.None
}
