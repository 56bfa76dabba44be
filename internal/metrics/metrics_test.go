package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func scrape(m *Meter) string {
	answer := httptest.NewRecorder()
	m.Handler(zap.NewNop()).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer.Body.String()
}

func TestEachAttemptAtAProviderCounts(t *testing.T) {
	statuses, attempts := []int{429, 503, 200, 404}, atomic.Int32{}
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(statuses[attempts.Add(1)-1]) }))
	defer provider.Close()
	m := New(execution.NewTable())
	client := (&cloud.Accounts{Observer: m}).Client("secret", cloud.RateLimit{PerSecond: 1000, Burst: 10})
	for range 2 {
		response, err := client.Get(provider.URL)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}
	for result := range strings.FieldsSeq("throttled server_error ok refused") {
		testenv.WantText(t, scrape(m), `natron_provider_calls_total{host="127.0.0.1",result="`+result+`"} 1`)
	}
}

func TestAPhaseLastsUntilItsOperationsNextEvent(t *testing.T) {
	m := New(execution.NewTable())
	take := m.WatchLifecycle()
	for _, e := range []struct {
		name, operation, phase string
		second                 int64
	}{
		{"a", "1", "requesting", 0}, {"b", "2", "requesting", 1}, {"a", "1", "deploying", 10}, {"b", "2", "deploying", 4},
		{"a", "1", "deploy_script", 11}, {"a", "1", "created", 12},
		// The end of this machine's create was missed.
		{"b", "3", "destroying", 900}, {"b", "3", "destroyed", 905},
	} {
		take(&pb.Event{
			Tag: bus.CloudTopic(e.name, e.phase).Tag(), Stamp: timestamppb.New(time.Unix(e.second, 0)),
			Body: &pb.Event_Cloud{Cloud: &pb.CloudEvent{Name: e.name, Operation: e.operation, Driver: "d"}},
		})
	}
	testenv.WantText(t, scrape(m), `_sum{driver="d",phase="requesting"} 13`+"\n", `_sum{driver="d",phase="deploying"} 2`+"\n", `_sum{driver="d",phase="destroying"} 5`+"\n")
}

func BenchmarkCountingAReturn(b *testing.B) {
	count, update := New(execution.NewTable()).TimeJob("x"), &pb.JobUpdate{Kind: &pb.JobUpdate_Outcome{Outcome: &pb.Outcome{}}}
	for b.Loop() {
		count(update)
	}
}
