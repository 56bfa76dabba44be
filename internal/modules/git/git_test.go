package git

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// scene has a repository at $R/up, with a tag v1 and one commit after it.
type scene struct {
	*testing.T
	host *execution.Host
	root string
}

func newScene(t *testing.T) scene {
	testenv.NeedTool(t, "git")
	s := scene{t, executiontest.New(t, executiontest.Options{Modules: []func() execution.Module{Module}}), t.TempDir()}
	t.Setenv("GIT_CONFIG_GLOBAL", s.root+"/global")
	t.Setenv("no_proxy", "*")
	s.sh("git config --global user.name a; git config --global user.email a@example.com; git init -q -b main up; save 1; git -C up tag -a v1 -m v1; save 2")
	return s
}

func (s scene) sh(script string) string {
	s.Helper()
	command := exec.Command("sh", "-ec", `save() { echo $1 >up/f; git -C up add f; git -C up commit -qm $1 $2; }; `+script)
	command.Dir = s.root
	output, err := command.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (s scene) fill(arguments string) string {
	return "{" + strings.ReplaceAll(arguments, "$R", s.root) + "}"
}

func (s scene) converge(function, arguments, probe, want string) execution.Outcome {
	s.Helper()
	outcome := executiontest.Converge(s, s.host, "git."+function, s.fill(arguments))
	if got := s.sh(probe); got != want {
		s.Errorf("after %s, %s gives %q, want %q", arguments, probe, got, want)
	}
	return outcome
}

func (s scene) refuses(function, arguments, mention string) {
	s.Helper()
	if _, err := executiontest.Apply(s, s.host, "git."+function, s.fill(arguments)); err == nil || !strings.Contains(err.Error(), mention) {
		s.Errorf("%s: got %v, want a mention of %s", arguments, err, mention)
	}
}

func TestLatestFollowsTheRemoteAndLosesWorkOnlyByForce(t *testing.T) {
	s := newScene(t)
	const clone = "name: $R/up, target: $R/work"
	s.sh("mkdir work; touch work/mine")
	s.refuses("latest", clone, "force_clone")
	s.converge("latest", clone+", rev: v1, force_clone: true", "cat work/f", "1")
	s.converge("latest", clone+", branch: deploy", "cat work/f; git -C work branch --show-current", "2\ndeploy")
	s.sh("save 3; echo edited >work/f")
	s.refuses("latest", clone, "overwritten")
	s.converge("latest", clone+", force_reset: true", "cat work/f", "3")
	s.sh("save 4 --amend")
	s.refuses("latest", clone, "force_reset")
	s.refuses("latest", clone+", rev: none", "no revision")
	s.refuses("latest", "name: --upload-pack=x, target: $R/other", "dash")
	s.converge("latest", clone+", force_reset: remote-changes, rev: "+s.sh("git -C up rev-parse --short=12 HEAD"), "cat work/f", "4")
}

func TestShallowMirroredAndPlainClones(t *testing.T) {
	s := newScene(t)
	for _, next := range []string{"3", "4"} {
		s.sh("save " + next)
		s.converge("latest", "name: 'file://$R/up', target: $R/shallow, depth: 1", "cat shallow/f; ls shallow/.git/shallow", next+"\nshallow/.git/shallow")
		s.converge("latest", "name: $R/up, target: $R/mirror, mirror: true", "git -C mirror show main:f", next)
	}
	s.converge("cloned", "name: $R/up, target: $R/plain", "cat plain/f; git -C up branch old v1", "4")
	s.converge("cloned", "name: $R/up, target: $R/plain, branch: old", "cat plain/f", "1")
}

func TestAPasswordReachesTheServerAndNothingElse(t *testing.T) {
	s := newScene(t)
	backend := &cgi.Handler{Path: testenv.NeedTool(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "hunter$2" {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	t.Setenv("GIT_TRACE", s.root+"/trace")
	outcome := s.converge("latest", "target: $R/work, name: '"+strings.Replace(server.URL, "//", "//me:hunter$2@", 1)+"/up'", "cat work/f", "2")
	trace, err := os.ReadFile(s.root + "/trace")
	if seen := outcome.Comment + value.Repr(outcome.Changes) + s.sh("cat work/.git/config") + string(trace); err != nil || strings.Contains(seen, "hunter") {
		t.Errorf("%v: %s", err, seen)
	}
}

func TestConfigKeysAreSetAndUnset(t *testing.T) {
	s := newScene(t)
	s.converge("config_set", "name: core.Pager, value: -x, global: true", "git config --global core.pager", "-x")
	s.converge("config", "name: a.b, multivar: [one, two, three], repo: $R/up", "git -C up config --get-all a.b", "one\ntwo\nthree")
	s.refuses("config_unset", `name: 'a\..*', value_regex: ^t, repo: $R/up`, "several")
	s.converge("config_unset", `name: 'a\..*', value_regex: ^t, all: true, repo: $R/up`, "git -C up config --get-all a.b", "one")
	s.converge("config_unset", "name: a.b, repo: $R/up", "git -C up config a.b || echo none", "none")
}
