package cloud

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func settingsOf(text string) *value.Map {
	return testenv.Must(value.ParseYAML("test", []byte("{"+text+"}"))).(*value.Map)
}

func filesWith(t *testing.T, provider string) *config.Files {
	dir := t.TempDir()
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "cloud.providers"), []byte("aws: {driver: ec2, "+provider+"}"), 0o600))
	return testenv.Must(config.Load(dir))
}

func workerWithSecrets(t *testing.T) (*Worker, *keys.Secrets) {
	dir := filepath.Join(t.TempDir(), "secrets")
	testenv.Must(0, keys.CreateSecrets(dir))
	secrets := testenv.Must(keys.LoadSecrets(dir))
	return &Worker{Secrets: secrets, DeployKey: secrets.DeployKey}, secrets
}

func TestWorkerGetsARequestsSecretDefaultsBeneathTheFiles(t *testing.T) {
	w, secrets := workerWithSecrets(t)
	files := filesWith(t, "password: from-file, grains: {role: web}")
	defaults := settingsOf("userdata: hidden, password: loses, grains: {port: 80}")
	spec := testenv.Must(specOf(testenv.Must(files.Machine(config.Request{Name: "web1", Provider: "aws", Defaults: defaults})), secrets))
	got := string(value.EncodeJSON(testenv.Must(w.Machine(files, spec)).Settings, -1))
	testenv.WantText(t, got, `"userdata": "hidden"`, `"from-file"`, `"port": 80`, `"role": "web"`)
	if strings.Contains(spec.String(), "hidden") || strings.Contains(got, sealedDefaults) {
		t.Errorf("stored %v, and completed %s", spec, got)
	}
}

func TestDestroyLogsInToEC2AsTheFilesNowSay(t *testing.T) {
	w, secrets := workerWithSecrets(t)
	for _, c := range []struct{ then, request, now, want string }{
		{"aws_profile: p", "", "id: i, key: k", "id=i key=k"},
		{"id: i, key: k, role_arn: old", "", "aws_profile: p", "aws_profile=p"},
		{"aws_profile: p", "", "aws_profile: q, role_arn: r", "aws_profile=q role_arn=r"},
		{"role_arn: usual", "role_arn: own", "role_arn: usual", "role_arn=own"},
	} {
		machine := testenv.Must(filesWith(t, c.then).Machine(config.Request{Name: "web1", Provider: "aws", Overrides: settingsOf(c.request)}))
		spec := testenv.Must(specOf(machine, secrets))
		spec.Sealed = nil
		settings, login := testenv.Must(w.existingMachine(filesWith(t, c.now), spec)).Settings, []string{}
		for _, name := range []string{"id", "key", "aws_profile", "role_arn"} {
			if set, ok := settings.Get(name); ok {
				login = append(login, name+"="+value.Text(set))
			}
		}
		if got := strings.Join(login, " "); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestPlanMasksTheKeyIDAndNotTheMinions(t *testing.T) {
	shown := plannedSettings(settingsOf("id: AKIA1, minion: {id: web1}"))
	testenv.WantText(t, string(value.EncodeJSON(shown, -1)), `"id": "(secret)"`, `"id": "web1"`)
}

func TestAHooksSecretsAreFoundAtAnyDepthOfItsSettings(t *testing.T) {
	settings := settingsOf(`size: enormous, token: "a long  token-secret", minion: {db: {password: db-secret}}, script_env: {A: "first line\nsecond line"}, port: 22`)
	got := strings.Join(secretTexts(value.Entry{Value: settings}, false), ", ")
	if want := "a long  token-secret, db-secret, first line\nsecond line, 22"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAdoptionOffersTheDeployKeyOnlyToThisInstallationsMachines(t *testing.T) {
	w, secrets := workerWithSecrets(t)
	for installation, want := range map[string]string{secrets.InstallationID(): "<nil>", "another": "no way to log in", "": "no way to log in"} {
		w.Environment.Getenv = func(string) (string, bool) { return "", false }
		record := &Record{Machine: &pb.Machine{Adopted: true, Phase: pb.Phase_PHASE_ADOPTING, Instance: &pb.Instance{Installation: installation}}}
		c := &creation{operation: &operation{Worker: w, record: record, provider: provider{options: options{Deploy: true}}}}
		testenv.Must(0, c.loadSigner())
		testenv.WantText(t, fmt.Sprint(c.checkLogin(nil)), want)
	}
}
