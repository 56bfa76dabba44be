package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// requestPatience is how long the operator waits for an answer. A request that has none may still take effect.
const requestPatience = 8 * time.Second

// residents are made before the faults begin, and stay.
func residents() []string { return []string{minionPrefix + "-a", minionPrefix + "-b"} }

func (r *round) createResidents() {
	ctx, cancel := context.WithTimeout(r.tb.Context(), settleLimit)
	defer cancel()
	if _, err := r.client.Create(ctx, "live", nil, residents()...); err != nil {
		r.tb.Fatalf("before any fault: %v; see %s", err, r.dir)
	}
}

// subscribe follows the events from now on: all of them, and on a second connection those of machines alone.
func (r *round) subscribe() {
	cursor, err := r.client.Cursor(r.tb.Context())
	if err != nil {
		r.tb.Fatalf("before any fault: %v; see %s", err, r.dir)
	}
	var following sync.WaitGroup
	r.tb.Cleanup(following.Wait)
	for i, pattern := range []string{"", "salt/cloud/*"} {
		subscriber := r.connect()
		following.Go(func() {
			for event, err := range subscriber.Events(r.tb.Context(), client.EventQuery{Pattern: pattern, Cursor: cursor}) {
				r.history.write(func(h *history) {
					if err != nil || event.Event == nil {
						h.deafness = append(h.deafness, fmt.Sprintf("subscriber %d met a gap or an error: %v", i, err))
					} else if strings.HasPrefix(event.GetTag(), "salt/cloud/") {
						h.heard[i] = append(h.heard[i], event.Event)
					}
				})
			}
		})
	}
}

func (r *round) workLanes() []lane {
	return []lane{
		r.churn(minionPrefix+"1", "live", 5*time.Second), r.churn(minionPrefix+"2", "live", 5*time.Second),
		r.churn("db1", "bare", 2*time.Second), r.churn("db2", "stocked", 3*time.Second), r.churn("db3", "bare", 6*time.Second),
		r.createBrief, r.runJob, r.runJob, r.assignGrain,
	}
}

// churn creates and destroys one name in turn, whether or not the last operation has ended.
func (r *round) churn(name, profile string, longestLife time.Duration) lane {
	return func(ctx context.Context, dice *rand.Rand) {
		life, rest := oneOf(dice, between(dice, 0, longestLife/8), between(dice, longestLife/2, longestLife), longestLife), between(dice, 0, 2*time.Second)
		r.apply(ctx, &pb.CloudRequest{Goal: pb.Goal_GOAL_CREATE, Profile: profile, Names: []string{name}})
		pause(ctx, life)
		r.apply(ctx, &pb.CloudRequest{Goal: pb.Goal_GOAL_DESTROY, Names: []string{name}})
		pause(ctx, rest)
	}
}

// createBrief makes two machines, one after the other, which the reactor is to destroy.
func (r *round) createBrief(ctx context.Context, dice *rand.Rand) {
	name := fmt.Sprintf("brief%x", dice.Uint32())
	r.apply(ctx, &pb.CloudRequest{Goal: pb.Goal_GOAL_CREATE, Profile: "brief", Names: []string{name + "a", name + "b"}})
	pause(ctx, between(dice, 3*time.Second, 8*time.Second))
}

// apply sends a request until it is taken.
func (r *round) apply(ctx context.Context, request *pb.CloudRequest) {
	r.insist(ctx, fmt.Sprint(request.GetGoal(), request.GetNames()), func(ctx context.Context) error {
		plan, err := r.client.Apply(ctx, request)
		for _, step := range plan.GetSteps() {
			if step.GetOperation() != "" {
				r.history.write(func(h *history) { h.operations = append(h.operations, step.GetOperation()) })
			} else if step.GetKind() == pb.StepKind_STEP_KIND_REFUSED && !strings.Contains(step.GetReason(), "already") {
				err = fmt.Errorf("refused: %s", step.GetReason())
			}
		}
		return err
	})
}

func (r *round) insist(ctx context.Context, what string, request func(context.Context) error) {
	for ; ctx.Err() == nil; pause(ctx, 400*time.Millisecond) {
		limited, cancel := context.WithTimeout(ctx, requestPatience)
		err := request(limited)
		cancel()
		if r.note("operator", "%s: %v", what, err); err == nil {
			return
		}
	}
}

// runJob sends a job to every minion. Some are sent again with their key, as by a program that missed the answer.
func (r *round) runJob(ctx context.Context, dice *rand.Rand) {
	token := fmt.Sprintf("job-%x", dice.Uint64())
	command := fmt.Sprintf("echo %s >>%s; sleep %s", token, marksFile, oneOf(dice, "0", "0.2", "1.5"))
	call := client.Call{
		Target: "*", Function: "cmd.run", Args: &value.List{Items: []value.Value{value.String(command)}},
		Once: token, QueueFor: oneOf(dice, 0, time.Hour, time.Hour),
	}
	for range oneOf(dice, 1, 1, 2) {
		r.insist(ctx, token, func(ctx context.Context) error {
			job, err := r.client.Start(ctx, call)
			if err == nil {
				job.Close()
				r.history.write(func(h *history) { h.jobs = append(h.jobs, sentJob{token, job.JID, call.QueueFor > 0}) })
			}
			return err
		})
		pause(ctx, between(dice, 300*time.Millisecond, 1500*time.Millisecond))
	}
}

// assignGrain writes to a resident's key.
func (r *round) assignGrain(ctx context.Context, dice *rand.Rand) {
	grain, grains := fmt.Sprintf("g%x", dice.Uint64()), value.NewMap()
	grains.Set(grain, value.Bool(true))
	r.insist(ctx, grain, func(ctx context.Context) error {
		_, err := r.client.AssignGrains(ctx, residents()[0], grains)
		if err == nil {
			r.history.write(func(h *history) { h.grains = append(h.grains, grain) })
		}
		return err
	})
	pause(ctx, between(dice, 300*time.Millisecond, 1500*time.Millisecond))
}
