package master

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// compareTime bounds the wait for providers, which a restore can do without.
	compareTime = 2 * time.Minute
	heldAdvice  = "`natron-master confirm NAME...` goes on with them, and `natron-master drop NAME...` gives them up"
)

// Restored is what an operator should know after a restore.
type Restored struct {
	Made        time.Time
	SecretsOnly bool
	// Replaced is the folder with what was set aside, if anything was.
	Replaced string
	Machines int
	// Keys and Credentials are those that give access again.
	Keys, Credentials []string
	// Held names the machines with unfinished operations, each with its phase.
	Held        []string
	Differences []string
}

// String is the report for a terminal.
func (r *Restored) String() string {
	var text strings.Builder
	made := r.Made.UTC().Format(time.RFC3339)
	if r.Replaced != "" {
		fmt.Fprintf(&text, "What was in the data folder is now in %s.\n", r.Replaced)
	}
	if r.SecretsOnly {
		return text.String() + "This host has the secrets of the backup of " + made + ". The cluster was left alone.\n"
	}
	fmt.Fprintf(&text, "Restored the backup of %s. Machines on record: %d. Join tokens and event cursors from before are void.\n", made, r.Machines)
	for _, section := range []struct {
		heading string
		lines   []string
	}{
		{"Accepted keys, even if deleted since (`natron key -d NAME`)", r.Keys},
		{"Credentials in force, even if revoked since (`natron access revoke NAME`)", r.Credentials},
		{"Differences from the clouds", r.Differences},
		{"Unfinished operations, held", r.Held},
	} {
		fmt.Fprintf(&text, "\n%s: %d\n", section.heading, len(section.lines))
		for _, line := range section.lines {
			fmt.Fprintf(&text, "  %s\n", line)
		}
	}
	if len(r.Held) > 0 {
		fmt.Fprintf(&text, "Once the master runs, %s.\n", heldAdvice)
	}
	return text.String()
}

// review opens the restored keys as a master would, voids the join tokens, and notes who has access.
func (r *restoration) review(ctx context.Context, js jetstream.JetStream) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	bucket, err := streams.OpenBucket(ctx, js, streams.KeysBucket)
	if err != nil {
		return err
	}
	store, err := keys.OpenStore(ctx, bucket)
	if err != nil {
		return err
	}
	// With no time passed, none has expired, so a clock that is wrong spares none.
	gate := &keys.Gate{GateConfig: keys.GateConfig{
		Store: store, Now: func() time.Time { return time.Time{} }, IsAdmin: func(bus.Principal) bool { return true },
	}}
	for _, token := range gate.Tokens() {
		if err := gate.RevokeToken(ctx, token.GetId()); err != nil {
			return err
		}
	}
	credentials, err := keys.OpenCredentials(ctx, bucket, func(bus.Principal) {})
	if err != nil {
		return err
	}
	r.report.Keys, r.report.Credentials = nil, nil
	for _, key := range store.Matching(func(string) bool { return true }) {
		r.report.Keys = append(r.report.Keys, key.GetId())
	}
	for _, access := range credentials.List() {
		if !bus.Expired(access) {
			r.report.Credentials = append(r.report.Credentials, access.GetName()+" ("+bus.RoleName(access.GetRole())+")")
		}
	}
	records, err := cloud.OpenRecords(ctx, js)
	if err == nil {
		r.report.Machines = len(r.contents.Parts[pb.BackupPart_BACKUP_PART_RECORD])
		r.report.Held, err = heldIn(ctx, records)
	}
	return err
}

func heldIn(ctx context.Context, records *cloud.Records) (described []string, _ error) {
	held, err := records.Held(ctx)
	for _, record := range held {
		described = append(described, record.GetSpec().GetName()+" ("+bus.PhaseName(record.GetPhase())+")")
	}
	return described, err
}

// compare asks the providers through a worker that takes no operations. It only reads.
func (r *restoration) compare(ctx context.Context, js jetstream.JetStream) {
	ctx, cancel := context.WithTimeout(ctx, compareTime)
	defer cancel()
	s := &services{Master: r.Master, js: js}
	var err error
	if s.records, err = cloud.OpenRecords(ctx, js); err == nil {
		err = s.openWorker(ctx)
	}
	if err == nil {
		r.report.Differences, err = s.Worker.Differences(ctx)
	}
	if err != nil {
		r.report.Differences = []string{fmt.Sprintf("the clouds could not be asked: %v; look with `natron cloud -Q`", err)}
	}
}

// offerHeld lets admins decide on held operations, and reminds them at each start.
func (s *services) offerHeld(ctx context.Context) error {
	s.operations[bus.OpHeldDecide] = rpc.Unary(s.planner.DecideHeld)
	if s.epoch == "" {
		return nil
	}
	held, err := heldIn(ctx, s.records)
	if len(held) > 0 {
		s.Log.Warn("a restore has held unfinished operations: "+heldAdvice, zap.Strings("machines", held))
	}
	return err
}
