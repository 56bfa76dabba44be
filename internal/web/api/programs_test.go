package api_test

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestPepperLogsInRunsAJobAndFollowsAnother(t *testing.T) {
	pepper := testenv.NeedTool(t, "salt-pepper")
	s := start(t, nil)
	s.join("web1")
	seed := s.operator().credential.Seed
	for words, want := range map[string]string{
		"* test.ping":           `"web1": true`,
		"--run-uri * test.ping": `"web1": true`,
		"--fail-if-incomplete -G id:web1 test.echo text=hello": `{web1: hello}`,
		"--client runner manage.up":                            `"web1"`,
	} {
		command := exec.CommandContext(t.Context(), pepper, strings.Fields(words)...)
		command.Env = []string{"HOME=" + t.TempDir(), "SALTAPI_URL=" + s.url, "SALTAPI_USER=ops", "SALTAPI_PASS=" + seed}
		if printed, err := command.CombinedOutput(); err != nil || !strings.Contains(string(printed), want) {
			t.Errorf("%s: %v\n%s", words, err, printed)
		}
	}
}

func TestTheExampleCreatesAMachineAndTheMetricsShowIt(t *testing.T) {
	python := testenv.NeedTool(t, "python3")
	provider := &stubcloud.Cloud{Before: func(_ context.Context, _, machine string) error {
		if machine == "unlucky" {
			return cloud.CodeQuota.Mark(errors.New("too many servers"))
		}
		return nil
	}}
	s := start(t, map[string]string{
		"cloud.providers": "p: {driver: stub, deploy: False, wait_for_ip_interval: 0.01}", "cloud.profiles": "web: {provider: p}",
	}, provider.Kind("stub"))
	ops, file := s.operator(), filepath.Join(t.TempDir(), "ops.cred")
	if err := ops.credential.Write(file); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ profile, name, want string }{
		{"web", "web1", "web1 is created"}, {"web", "unlucky", "unlucky failed while requesting"}, {"wbe", "web2", "web2 was not created"},
	} {
		command := exec.CommandContext(t.Context(), python, "../../../examples/http/create_machine.py", s.url, file, c.profile, c.name)
		command.Env = []string{"HOME=" + t.TempDir()}
		if printed, err := command.CombinedOutput(); (err == nil) != (c.name == "web1") || !strings.Contains(string(printed), c.want) {
			t.Errorf("%s: %v\n%s", c.name, err, printed)
		}
	}

	s.join("m1")
	ops.want(200, "POST /", "client=local&tgt=m1&fun=test.echo&arg=x")
	ops.want(200, "POST /", "client=local&tgt=m1&fun=made.up")
	watch := s.login("prometheus", pb.Role_ROLE_WATCH, "*")
	scraper := s.stranger().with("Authorization", basic("prometheus", watch.credential.Seed))
	for _, want := range []string{
		`natron_cloud_operations_total{driver="stub",result="created"} 1`, `natron_cloud_phase_seconds_count{driver="stub",phase="requesting"} 2`,
		`natron_cloud_failures_total{cause="quota",driver="stub",phase="requesting"} 1`, "natron_minions_connected 1",
		`natron_job_return_seconds_count{function="test.echo"} 1`, `natron_job_return_seconds_count{function="other"} 1`,
		`natron_reactor_backlog_events{state="waiting"} 0`, "process_resident_memory_bytes",
	} {
		testenv.Eventually(t, want, func() bool { return strings.Contains(scraper.want(200, "GET /metrics", "").body, want) })
	}
}
