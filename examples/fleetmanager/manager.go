package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
)

type manager struct {
	master             *client.Client
	profile, prefix    string
	count              int
	interval, patience time.Duration
	log                *log.Logger

	// silentSince has each create whose minion has missed every ping since then.
	silentSince map[string]time.Time
}

// keep mends the fleet, over and over, until ctx or the credential ends.
func (m *manager) keep(ctx context.Context) error {
	for ctx.Err() == nil {
		// With the cursor taken first, no change can fall between the listing and the events.
		cursor, err := m.master.Cursor(ctx)
		if err == nil {
			err = m.mend(ctx)
		}
		if err == nil {
			err = m.awaitChange(ctx, cursor)
		}
		if errors.Is(err, client.ErrCredentialEnded) {
			return err
		}
		if err != nil && ctx.Err() == nil {
			// Trying again at once would make machines as fast as they fail.
			m.log.Printf("%v; trying again in %v", err, m.interval)
			m.silentSince = nil
			select {
			case <-ctx.Done():
			case <-time.After(m.interval):
			}
		}
	}
	return nil
}

func (m *manager) mend(ctx context.Context) error {
	survey, err := m.master.Survey(ctx, &pb.SurveyRequest{})
	if err != nil {
		return err
	}
	ours := slices.DeleteFunc(survey.GetMachines(), func(machine *pb.Listed) bool {
		return machine.GetProfile() != m.profile || m.number(machine.GetName()) == 0
	})
	if err := m.ping(ctx, ours); err != nil {
		return err
	}
	var doomed, missing []string
	kept := map[string]bool{}
	for _, machine := range ours {
		if fault := m.fault(machine); fault != "" {
			m.log.Printf("destroying %s: %s", machine.GetName(), fault)
			doomed = append(doomed, machine.GetName())
		} else {
			kept[machine.GetName()] = true
		}
	}
	for number := 1; number <= m.count; number++ {
		if name := m.name(number); !kept[name] {
			m.log.Printf("creating %s", name)
			missing = append(missing, name)
		}
	}
	var destroying, creating error
	if len(doomed) > 0 {
		_, destroying = m.master.Destroy(ctx, doomed...)
	}
	if len(missing) > 0 {
		_, creating = m.master.Create(ctx, m.profile, nil, missing...)
	}
	return errors.Join(destroying, creating)
}

func (m *manager) name(number int) string { return fmt.Sprintf("%s-%d", m.prefix, number) }

// number reverses name. It is zero for any other machine.
func (m *manager) number(name string) int {
	if number, _ := strconv.Atoi(strings.TrimPrefix(name, m.prefix+"-")); number > 0 && name == m.name(number) {
		return number
	}
	return 0
}

// fault says why a machine should go, if it should.
func (m *manager) fault(machine *pb.Listed) string {
	since, silent := m.silentSince[machine.GetCreateId()]
	switch {
	case !bus.Final(machine.GetPhase()):
		return ""
	case m.number(machine.GetName()) > m.count:
		return "it is one too many"
	case machine.GetPhase() == pb.Phase_PHASE_FAILED:
		return machine.GetFailure().GetCause()
	case machine.GetGone():
		return "its server has gone"
	case silent && time.Since(since) > m.patience:
		return "its minion does not answer"
	}
	return ""
}

// ping brings silentSince up to date.
func (m *manager) ping(ctx context.Context, machines []*pb.Listed) error {
	var ids []string
	for _, machine := range machines {
		if machine.GetPhase() == pb.Phase_PHASE_CREATED && machine.GetMinionId() != "" {
			ids = append(ids, machine.GetMinionId())
		}
	}
	answered, err := m.answering(ctx, ids)
	if err != nil {
		return err
	}
	silentSince := map[string]time.Time{}
	for _, machine := range machines {
		if id := machine.GetMinionId(); slices.Contains(ids, id) && !answered[id] {
			since, known := m.silentSince[machine.GetCreateId()]
			if !known {
				since = time.Now()
			}
			silentSince[machine.GetCreateId()] = since
		}
	}
	m.silentSince = silentSince
	return nil
}

func (m *manager) answering(ctx context.Context, ids []string) (map[string]bool, error) {
	answered := map[string]bool{}
	if len(ids) == 0 {
		return answered, nil
	}
	job, err := m.master.Start(ctx, client.Call{Target: strings.Join(ids, ","), TargetType: "list", Function: "test.ping"})
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == pb.ErrorCode_ERROR_CODE_NO_MATCH {
		return answered, nil
	} else if err != nil {
		return nil, err
	}
	defer job.Close()
	for outcome, err := range job.Outcomes(ctx, client.DefaultPatience) {
		if err != nil {
			return nil, err
		}
		answered[outcome.ID] = outcome.Status == pb.OutcomeStatus_OUTCOME_STATUS_RETURNED
	}
	return answered, nil
}

// awaitChange returns when an operation on one of the machines ends, or after the interval. A gap in
// the events may hide such an end, so it counts as one.
func (m *manager) awaitChange(ctx context.Context, cursor string) error {
	ctx, cancel := context.WithTimeout(ctx, m.interval)
	defer cancel()
	for event, err := range m.master.Events(ctx, client.EventQuery{Pattern: "salt/cloud/" + m.prefix + "-*", Cursor: cursor}) {
		if err != nil && ctx.Err() == nil {
			return err
		}
		if event.Event == nil || bus.Final(bus.PhaseOf(event.Event)) {
			break
		}
	}
	return nil
}
