package api_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/web/session"
	pb "github.com/natron-fleet/natron/proto"
)

func TestAHookIsAnEventWithoutCredentials(t *testing.T) {
	s := start(t, nil)
	ops, watch := s.operator(), s.login("eye", pb.Role_ROLE_WATCH, "*")
	events, redacted := ops.listen("/events"), watch.listen("/events")
	sender := ops.with("X-Build", "7").with("Authorization", basic("ops", ops.credential.Seed)).with("Cookie", "session_id="+ops.token())
	if got := sender.want(200, "POST /hook/ci/a.b%20c/", `{"ok": 1}`).body; got != `{"success": true}` {
		t.Errorf("the answer is %s", got)
	}
	event, _ := events.next()
	testenv.WantText(t, event.body, `{"tag": "salt/netapi/hook/ci/a.b c", "data": {"body": "{\"ok\": 1}", "post": {"ok": 1}`, `"X-Build": "7"`, `"user": "ops"`)
	if strings.Contains(event.body, ops.token()) || strings.Contains(event.body, "Basic") {
		t.Errorf("a credential is in %s", event.body)
	}
	if event, _ := redacted.next(); event.text("tag") != "salt/netapi/hook/ci/a.b c" || strings.Contains(event.body, "post") {
		t.Errorf("the watch role sees %s", event.body)
	}
	ops.with("Content-Type", "text/plain").with("X-Odd", "\xff").want(200, "POST /hook", "\xff")
	ops.want(200, "POST /hook", "%ff=%ff")
	ops.want(400, "POST /hook/a%0Adata:", "")
	ops.want(400, "POST /hook/%ff", "")
	ops.want(413, "POST /hook", "["+strings.Repeat("1.5,", 90_000)+"1]")
}

func TestAHookStartsAReaction(t *testing.T) {
	s := start(t, map[string]string{
		"master":         "file_roots: {base: [states]}\nreactor: [{'salt/netapi/hook/say': ['salt://say.sls']}]",
		"states/say.sls": "say:\n  local.test.echo:\n    - tgt: {{ data.post.to }}\n    - arg: [{{ data.user }}]\n",
	})
	s.join("web1")
	ops := s.operator()
	returns := ops.listen("/events?pattern=salt/job/*/ret/*")
	ops.want(200, "POST /hook/say", "to=web*")
	for event, _ := returns.next(); event.text("data:return") != "ops"; event, _ = returns.next() {
		if event.body == "" {
			t.Fatal("the stream ended")
		}
	}
}

func TestEventsResumeFromTheLastID(t *testing.T) {
	ops := start(t, nil).operator()
	events := ops.listen("/events")
	ops.want(200, "POST /hook/1", "")
	ops.want(200, "POST /hook/2", "")
	_, id := events.next()
	if event, _ := ops.with("Last-Event-ID", id).listen("/events").next(); event.text("tag") != "salt/netapi/hook/2" {
		t.Errorf("resumed with %s", event.body)
	}
	ops.with("Last-Event-ID", "nonsense").want(400, "GET /events", "")
}

func TestEventsThatExpiredUnreadAreAGap(t *testing.T) {
	ops := start(t, map[string]string{"master": "keep_jobs_seconds: 1"}).operator()
	opening := ops.listen("/events")
	testenv.Must(opening.ReadString('\n'))
	cursor := strings.TrimSpace(strings.TrimPrefix(testenv.Must(opening.ReadString('\n')), "id: "))
	ops.want(200, "POST /hook/lost", "")
	testenv.Eventually(t, "a gap is told of", func() bool {
		response := ops.open("GET /events?cursor="+cursor, "")
		defer response.Body.Close()
		event, _ := streamOf(response).next()
		return event.text("tag") == "natron/events/gap"
	})
}

func TestAStalledReaderSlowsNobodyAndLosesNothing(t *testing.T) {
	s := start(t, nil)
	s.join("web1")
	ops := s.operator()
	const hooks = "/events?pattern=salt/netapi/*"
	stalled, lively := ops.listen(hooks), ops.listen(hooks)
	// Together these are several times what the kernel buffers for a connection.
	const count = 30
	for i := range count {
		ops.want(200, fmt.Sprint("POST /hook/", i), "a="+strings.Repeat("x", 300<<10))
		if event, _ := lively.next(); !strings.HasPrefix(event.body, fmt.Sprintf(`{"tag": "salt/netapi/hook/%d"`, i)) {
			t.Fatalf("event %d is %.100s", i, event.body)
		}
	}
	testenv.WantText(t, ops.want(200, "POST /", "client=local&tgt=*&fun=test.ping").body, `"web1": true`)
	for i := range count {
		if event, _ := stalled.next(); !strings.HasPrefix(event.body, fmt.Sprintf(`{"tag": "salt/netapi/hook/%d"`, i)) {
			t.Fatalf("for the stalled reader, event %d is %.100s", i, event.body)
		}
	}
}

func TestOneCredentialCannotTakeEveryConnection(t *testing.T) {
	s := start(t, nil)
	watch := s.login("eye", pb.Role_ROLE_WATCH, "*")
	var last io.Closer
	for range session.MaxStreams {
		last = watch.open("GET /events", "").Body
	}
	watch.want(429, "GET /events", "")
	s.operator().want(200, "GET /events", "")
	last.Close()
	testenv.Eventually(t, "its place is free", func() bool { return watch.open("GET /events", "").StatusCode == http.StatusOK })
}
