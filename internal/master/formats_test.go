package master_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const formatOne = "../../testdata/formats/1/"

func formatOneText(name string) string { return string(testenv.Must(os.ReadFile(formatOne + name))) }

func formatOneFolder(t *testing.T) string {
	dir := configFolder(t, acmeFiles())
	testenv.Must(0, os.CopyFS(filepath.Join(dir, "var/lib/natron"), os.DirFS(formatOne+"data")))
	return dir
}

// wantMessages compares messages, field by field, with the lines of a file.
func wantMessages(t *testing.T, file string, got []proto.Message) {
	t.Helper()
	lines := slices.Collect(strings.Lines(formatOneText(file)))
	if len(got) != len(lines) {
		t.Fatalf("%d messages for the %d of %s", len(got), len(lines), file)
	}
	for i, line := range lines {
		want := got[i].ProtoReflect().New().Interface()
		if testenv.Must(0, protojson.Unmarshal([]byte(line), want)); !proto.Equal(got[i], want) {
			t.Errorf("%s:%d:\n got %v\nwant %v", file, i+1, got[i], want)
		}
	}
}

// wantFormatOneState checks what the folder and the backup share, and returns the names of held machines.
func wantFormatOneState(t *testing.T, m *mastertest.Master) (held []string) {
	t.Helper()
	var keys, records []proto.Message
	for _, id := range acceptedIDs(t, m) {
		keys = append(keys, m.Worker.Fleet.Key(id))
	}
	wantMessages(t, "keys.jsonl", keys)
	all := testenv.Must(m.Worker.Records.All(t.Context()))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if bus.Held(all[name].GetFailure()) {
			held, all[name].Failure = append(held, name), nil
		}
		records = append(records, all[name].Machine)
	}
	wantMessages(t, "records.jsonl", records)
	for _, name := range []string{"ca.pem", "ca.key", "deploy_key", "deploy_key.pub", "installation.secret"} {
		if string(testenv.Must(os.ReadFile(filepath.Join(m.Settings.DataDir(), "secrets", name)))) != formatOneText("data/secrets/"+name) {
			t.Errorf("%s differs", name)
		}
	}
	// Clouds' tags and copies of admin.cred rest on what derives from the secret.
	if id := m.Worker.Secrets.InstallationID(); id != all["running"].GetInstance().GetInstallation() {
		t.Errorf("the installation's id is %s", id)
	}
	credential := testenv.Must(bus.ReadCredential(formatOne + "data/admin.cred"))
	credential.Address = m.Address()
	testenv.Must(client.Connect(credential)).Close()
	return held
}

func wantFormatOneMinionAnswers(t *testing.T, m *mastertest.Master) {
	t.Helper()
	web := mastertest.NewMinion("web1.example.com")
	web.Pair = testenv.Must(nkeys.FromSeed([]byte(strings.TrimSpace(formatOneText("web1.seed")))))
	t.Cleanup(testenv.Must(m.Run(web, t.TempDir())))
	testenv.Eventually(t, "the minion answers", func() bool { return m.Worker.Fleet.Ping(t.Context(), m.Worker.Fleet.Key(web.ID)) == nil })
}

func TestDataFolderOfFormatOneOpensWithEveryValue(t *testing.T) {
	t.Parallel()
	m := testenv.Must(mastertest.Open(formatOneFolder(t), (&stubcloud.Cloud{AccountName: "acme-1"}).Kind("stub")))
	defer m.Close()
	wantList(t, wantFormatOneState(t, m))
	var events []proto.Message
	for _, event := range storedEvents(t, m.Client, client.EventQuery{}) {
		events = append(events, event.Event)
	}
	wantMessages(t, "events.jsonl", events)
	if rest := storedEvents(t, m.Client, client.EventQuery{Cursor: "5ecc171d-54-7-3376770755"}); len(rest) != 1 || rest[0].GetTag() != "salt/cloud/queued/creating" {
		t.Errorf("after a cursor of that build: %v", rest)
	}
	if returned := outcomesOf(t, m.Client.Attach("20770101235235057057", "web1.example.com")); returned["web1.example.com"].Value != value.String("hello") {
		t.Errorf("the job: %v", returned)
	}
	wantFormatOneMinionAnswers(t, m)
	m.Work()
	testenv.Eventually(t, "the create that was waiting has ended", func() bool {
		return testenv.Must(m.Worker.Records.Load(t.Context(), "queued")).GetPhase() == pb.Phase_PHASE_CREATED
	})
}

func TestDataFolderOfFormatOneIsBackedUpBeforeThisBuildHasRunOnIt(t *testing.T) {
	t.Parallel()
	dir := configFolder(t, nil)
	restore(t, dir, backUp(t, formatOneFolder(t)), master.RestoreOptions{})
	wantList(t, wantFormatOneState(t, mastertest.Resume(t, dir)), "halfway", "leaving", "queued")
}

func TestBackupOfFormatOneRestoresWithEveryValue(t *testing.T) {
	t.Parallel()
	dir := configFolder(t, nil)
	restored := restore(t, dir, formatOne+"natron.backup", master.RestoreOptions{})
	testenv.WantText(t, restored.String(), "provider acme has machines on record, and is not in the cloud files")
	wantList(t, restored.Keys, "db1", "web1.example.com")
	wantList(t, restored.Credentials, "ci (operate)", "pager (watch)")
	wantList(t, []string{restored.Made.Format(time.DateOnly), fmt.Sprint(restored.Machines)}, "2027-01-02", "5")
	m := mastertest.Resume(t, dir)
	wantList(t, wantFormatOneState(t, m), "halfway", "leaving", "queued")
	var others, credentials []proto.Message
	for _, key := range testenv.Must(m.Client.AllKeys(t.Context(), "")).GetKeys() {
		if key.GetState() != pb.KeyState_KEY_STATE_ACCEPTED {
			others = append(others, key)
		}
	}
	wantMessages(t, "unaccepted.jsonl", others)
	for _, access := range testenv.Must(m.Client.Credentials(t.Context())) {
		credentials = append(credentials, access)
	}
	wantMessages(t, "credentials.jsonl", credentials)
	if principal := testenv.Must(m.Client.Issue(t.Context(), client.Access{Name: "former", Role: pb.Role_ROLE_ADMIN})).Principal; principal != "former#2" {
		t.Errorf("a revoked credential's name went to %s", principal)
	}
	if tokens := testenv.Must(m.Client.Tokens(t.Context())); len(tokens) > 0 {
		t.Errorf("usable tokens: %v", tokens)
	}
	wantList(t, testenv.Must(m.Client.Match(t.Context(), client.Call{Target: "rack:7", TargetType: "grain"})), "web1.example.com")
	testenv.WantText(t, string(testenv.Must(os.ReadFile(filepath.Join(m.Settings.DataDir(), "gateway_known_hosts")))), "gateway.example.com "+formatOneText("data/secrets/deploy_key.pub"))
	wantFormatOneMinionAnswers(t, m)
}
