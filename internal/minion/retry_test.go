package minion

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// returnOf plays a fleet against a master that takes 500 handshakes a second once it is back. It returns
// how long after that the last minion is in, and how many were turned away.
func returnOf(minions int, outage time.Duration) (last time.Duration, turnedAway int) {
	type attempt struct {
		at                 time.Duration
		failures, refusals int
	}
	window := time.Duration(minions) * bus.ReconnectSpacing
	attempts, earlier := make([]attempt, minions), func(a, b attempt) int { return cmp.Compare(a.at, b.at) }
	for i := range attempts {
		for next := &attempts[i]; next.at < outage; next.failures++ {
			next.at += retryDelay(next.failures, 0, window)
		}
	}
	slices.SortFunc(attempts, earlier)
	for taken := map[time.Duration]int{}; len(attempts) > 0; attempts = attempts[1:] {
		next := attempts[0]
		last = next.at - outage
		if taken[last/time.Second]++; taken[last/time.Second] > 500 {
			turnedAway++
			next = attempt{next.at + retryDelay(next.failures, next.refusals+1, window), next.failures + 1, next.refusals + 1}
			place, _ := slices.BinarySearchFunc(attempts[1:], next, earlier)
			attempts = slices.Insert(attempts, place+1, next)
		}
	}
	return last, turnedAway
}

func TestAFleetReturnsAtARateThatTheBusTakesHoweverLongItsMasterWasAway(t *testing.T) {
	for _, outage := range []time.Duration{time.Second, 5 * time.Second, 17 * time.Second, time.Hour} {
		last, turnedAway := returnOf(10_000, outage)
		if last > 40*time.Second || turnedAway > 10_000 {
			t.Errorf("after %v, the last is back in %v, and %d were turned away", outage, last, turnedAway)
		}
	}
	for failures := range 2 * eagerRetries {
		if delay := retryDelay(failures, failures, 0); delay > bus.SlowestRetry || failures == 0 && delay > firstRetry {
			t.Errorf("a small fleet waits %v after %d failures", delay, failures)
		}
	}
}

func TestASmallFleetIsBackWithinASecondOfAShortOutage(t *testing.T) {
	for _, outage := range []time.Duration{time.Second, 5 * time.Second, 30 * time.Second} {
		if last, turnedAway := returnOf(400, outage); last > time.Second || turnedAway > 0 {
			t.Errorf("after %v, the last is back in %v, and %d were turned away", outage, last, turnedAway)
		}
	}
}

func TestMinionLearnsFromEachJobHowLargeItsFleetHasGrown(t *testing.T) {
	l := &link{obey: func(*pb.Command) {}}
	l.welcome.Store(&pb.Welcome{})
	for _, command := range []*pb.Command{{ReconnectWindow: durationpb.New(time.Minute)}, {Ticket: "a probe, which has none"}} {
		if l.takeCommand(&nats.Msg{Data: testenv.Must(proto.Marshal(command))}); time.Duration(l.window.Load()) != time.Minute {
			t.Errorf("after %v the window is %v", command, time.Duration(l.window.Load()))
		}
	}
}
