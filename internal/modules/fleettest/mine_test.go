package fleettest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (f *fleet) mined(target, names string) string {
	return value.Repr(testenv.Must(f.Client.Mine(f.t.Context(), client.Call{Target: target, Function: names})))
}

func TestMineIsFilledFromConfigurationAndPillarInEveryFormAndReadByEveryTarget(t *testing.T) {
	f := start(t, files{
		"master":         "nodegroups: {front: 'web*'}",
		"pillar/top.sls": "base: {'web*': [mine]}",
		"pillar/mine.sls": `mine_functions:
  test.ping:
  test.echo: [from pillar]
  name: {mine_function: grains.get, key: id}
  mixed: [{mine_function: grains.get}, absent, {default: none}]
  nothing: {mine_function: test.outputter, data: null}`,
	})
	f.join("web1", "mine_functions: {test.echo: [from config], broken: [{mine_function: no.such}]}", "role: web")
	f.join("web2", "", "")
	f.join("db", "mine_functions: [test.ping]", "")

	f.want("{'web1': 'from config', 'web2': 'from pillar'}", "db", "mine.get", "*", "test.echo")
	f.want("{'web1': 'none'}", "db", "mine.get", "role:web", "mixed", "grain")
	f.want("{'web2': 'web2'}", "db", "mine.get", "N@front and not G@role:web", "name", "tgt_type=compound")
	f.want("{'db': True, 'web2': True}", "web1", "mine.get", "[web1, web2, db]", "test.ping", "list", "exclude_minion=True")
	f.want("{'name': {'web1': 'web1'}, 'nothing': {'web1': None}}", "db", "mine.get", "w.b1", "name,nothing,unknown", "pcre")
	f.want("{'name': {'web1': 'web1'}}", "db", "mine.get", "web1", "[name]")
	f.want("{}", "db", "mine.get", "nobody", "name")
	testenv.WantText(t, f.text("web1", "mine.update"), "minion:", "broken", "no.such")
	if got := f.text("web1", "mine.valid"); strings.Contains(got, "broken") || !strings.Contains(got, "'name': {'grains.get': [{'key': 'id'}]}") {
		t.Errorf("mine.valid: %s", got)
	}

	f.want("True", "web2", "mine.send", "sent", "hello", "mine_function=test.echo")
	f.write(files{"pillar/mine.sls": "mine_functions: {test.echo: [changed]}"})
	f.want("True", "web2", "saltutil.refresh_pillar")
	f.want("{'sent': {'web2': 'hello'}, 'test.echo': {'web2': 'changed'}}", "db", "mine.get", "web2", "sent,test.echo,name")
	f.want("True", "web2", "mine.delete", "sent")
	f.want("{'test.echo': {'web2': 'changed'}}", "db", "mine.get", "web2", "sent,test.echo")
	f.want("True", "web2", "mine.flush")
	f.want("{}", "db", "mine.get", "web2", "test.echo")
}

func TestWhatANewMinionsStartSetsOffFindsItsMineHoweverSlow(t *testing.T) {
	f := start(t, files{})
	f.join("reader", "", "")
	f.join("slow", "mine_functions: {said: [{mine_function: cmd.run}, sleep 1; echo ready]}", "")
	f.want("{'slow': 'ready'}", "reader", "mine.get", "*", "said")
}

func TestMineFollowsItsIntervalKeepsOldDataOnFailureAndCanBeOff(t *testing.T) {
	f := start(t, files{})
	source := filepath.Join(f.dir, "source")
	f.write(files{"source": "one"})
	functions := fmt.Sprintf("mine_functions: {file.read: [%s]}\n", source)
	f.join("on", functions+"mine_interval: 0.02", "")
	f.join("off", functions+"mine_enabled: False", "")
	f.want("{'on': 'one'}", "off", "mine.get", "*", "file.read")
	f.write(files{"source": "two"})
	testenv.Eventually(t, "the mine follows", func() bool { return f.mined("*", "file.read") == "{'on': 'two'}" })
	testenv.Must(0, os.Remove(source))
	testenv.WantText(t, f.text("on", "mine.update"), "ERROR", "file.read")
	f.want("{'on': 'two'}", "off", "mine.get", "*", "file.read")
}

func TestMineOutlastsTheMasterButNotItsKey(t *testing.T) {
	f := start(t, files{})
	first := f.join("web", "", "")
	f.want("True", "web", "mine.send", "test.echo", "old secret")
	first.stop()
	f.Close()
	f.resume()
	if got := f.mined("*", "test.echo"); got != "{'web': 'old secret'}" {
		t.Errorf("after a restart: %s", got)
	}
	testenv.Must(0, f.Worker.Fleet.Revoke(t.Context(), first.Key))
	second := f.join("web", "", "")
	f.want("{}", "web", "mine.get", "*", "test.echo")

	// A master erases the data of deleted keys as it starts, so not even the same key finds it again.
	second.stop()
	testenv.Must(0, f.Worker.Fleet.Revoke(t.Context(), second.Key))
	f.Close()
	f.resume()
	first.stop = testenv.Must(f.Join(t.Context(), first.Minion, first.dir))
	f.want("True", "web", "mine.send", "test.ping")
	f.want("{'test.ping': {'web': True}}", "web", "mine.get", "*", "test.echo,test.ping")
}

func TestAllowTgtGoesOnlyByWhatTheMasterHolds(t *testing.T) {
	f := start(t, files{})
	f.join("db", `mine_functions:
  by_id: [{mine_function: test.ping}, {allow_tgt: 'assigned*'}]
  by_grain: {mine_function: test.ping, allow_tgt: 'role:web', allow_tgt_type: grain}
  by_list: {mine_function: test.ping, allow_tgt: [db, assigned], allow_tgt_type: list}
  by_pillar: {mine_function: test.ping, allow_tgt: 'role:web', allow_tgt_type: pillar}
  misspelt: {mine_function: test.arg, alow_tgt: db}
  empty: {mine_function: test.ping, allow_tgt: ''}`, "")
	f.join("assigned", "", "role: web")
	f.join("claiming", "grains: {role: web}", "")
	const all = "by_id,by_grain,by_list,by_pillar,misspelt,empty"
	const allowed = "{'by_grain': {'db': True}, 'by_id': {'db': True}, 'by_list': {'db': True}}"
	f.want(allowed, "assigned", "mine.get", "db", all)
	f.want("{}", "claiming", "mine.get", "db", all)
	if got := f.mined("db", all); got != allowed {
		t.Errorf("an operator: %s", got)
	}
	testenv.WantText(t, f.text("db", "mine.update"), "cannot go by pillar", `did you mean "allow_tgt"`, "allow_tgt is empty")
}

func TestMinionsTargetOnlyByPillarKeysAndReadOnlyNamesThatTheMasterOpens(t *testing.T) {
	f := start(t, files{
		"master":         "mine_pillar_targets: [role]\nmine_get: {'web.*': ['test\\.p.*']}",
		"pillar/top.sls": "base: {db: [db]}", "pillar/db.sls": "{role: db, password: hunter2}",
	})
	f.join("db", "mine_functions: [test.ping, test.true]", "")
	f.join("web", "", "")
	f.want("{'db': True}", "web", "mine.get", "role:d*", "test.ping", "pillar")
	f.want("{'db': True}", "web", "mine.get", "I|@role|db", "test.ping", "compound")
	for target, kind := range map[string]string{
		"password:h*": "pillar", "password:hunter2": "pillar_exact", "*:hunter2": "pillar", "password:h": "pillar_pcre",
		"I@role:db and not J@password:h": "compound", "I|@password|h*": "compound",
	} {
		testenv.WantText(t, f.text("web", "mine.get", "tgt="+target, "fun=test.ping", "tgt_type="+kind), "mine_pillar_targets")
	}
	f.want("{}", "web", "mine.get", "db", "test.true")
	f.want("{}", "db", "mine.get", "db", "test.ping")
}

func TestPillarTemplatesReadTheMine(t *testing.T) {
	f := start(t, files{
		"pillar/top.sls": "base: {'*': [peers]}",
		"pillar/peers.sls": `mine_functions:
  name: [{mine_function: grains.get}, id]
  private: {mine_function: test.ping, allow_tgt: b}
direct: {{ salt['mine.get']('*', 'name') | json }}
runner: {{ salt.saltutil.runner('mine.get', tgt='a', fun='private', tgt_type='glob') | json }}`,
	})
	f.join("a", "", "")
	f.join("b", "", "")
	f.mined("*", "name")
	f.want("{'direct': {'a': 'a', 'b': 'b'}, 'runner': {}}", "a", "pillar.item", "direct", "runner")
	f.want("{'a': True}", "b", "pillar.get", "runner")
	for _, template := range []string{"salt['mine.get']('a:b', 'name', 'pillar')", "salt['mine.flush']()", "salt.saltutil.runner('manage.up')", "salt['schedule.disable']()"} {
		f.write(files{"pillar/peers.sls": "a: {{ " + template + " | json }}"})
		testenv.WantText(t, f.text("a", "pillar.items"), "failed to render")
	}
}

func TestMineOfOneMinionIsBounded(t *testing.T) {
	f := start(t, files{"large": strings.Repeat("x", 300<<10)})
	f.join("web", "", "")
	f.want("True", "web", "mine.send", "one", filepath.Join(f.dir, "large"), "mine_function=file.read")
	testenv.WantText(t, f.text("web", "mine.send", "two", filepath.Join(f.dir, "large"), "mine_function=file.read"), "512 KiB", "mine.delete")
	if got := f.mined("web", "one,two"); len(got) < 300<<10 || strings.Contains(got, "two") {
		t.Errorf("the mine holds %.40s", got)
	}
}

// fillMine gives each of many minions, which are only connections, a value of some size under the name data.
func fillMine(tb testing.TB, m *mastertest.Master, minions, size int) {
	data := testenv.Must(proto.Marshal(value.ToProto(value.String(strings.Repeat("x", size)))))
	request := &pb.MineRequest{Kind: &pb.MineRequest_Change{Change: &pb.MineChange{Put: []*pb.MineItem{{Name: "data", Value: data}}}}}
	for i := range minions {
		one := mastertest.NewMinion(fmt.Sprint("m", i))
		testenv.Must(0, m.Worker.Fleet.Enrol(tb.Context(), one.Key))
		options := testenv.Must(bus.Identity{Key: one.Pair, CA: m.Worker.Master.CA, Inbox: one.Inbox()}.Options())
		var conn *nats.Conn
		testenv.Eventually(tb, "it is let in", func() bool {
			conn, _ = nats.Connect("tls://"+m.Address(), append(options, nats.Name(one.ID), nats.Timeout(time.Minute))...)
			return conn != nil
		})
		testenv.Must(0, rpc.Caller{Conn: conn, Principal: one.Minion}.Call(tb.Context(), bus.UpMine, request, &pb.Map{}))
		conn.Close()
	}
}

func TestAnAnswerMayBeLargerThanABusMessage(t *testing.T) {
	f := start(t, files{"states/count.sls": "{{ salt['mine.get']('m*', 'data').values() | join | length }} bytes: test.nop"})
	fillMine(t, f.Master, 25, 400_000)
	f.join("reader", "", "")
	testenv.WantText(t, f.text("reader", "state.apply", "count"), "10000000 bytes")
}

func BenchmarkMineOf1000Minions(b *testing.B) {
	m := mastertest.Start(b, nil)
	fillMine(b, m, 1000, 2000)
	for b.Loop() {
		if found := testenv.Must(m.Client.Mine(b.Context(), client.Call{Target: "*", Function: "data"})); found.Len() != 1000 {
			b.Fatal(found.Len())
		}
	}
}

func TestAPillarTargetTellsAMinionNothingOfAnothersRenderError(t *testing.T) {
	f := start(t, files{
		"master":         "mine_pillar_targets: [role]\npillar_safe_render_error: False",
		"pillar/top.sls": "base: {db: [db]}", "pillar/db.sls": "role: db",
	})
	f.join("db", "", "")
	f.join("web", "", "")
	f.write(files{"pillar/db.sls": "role: {{ hunter2 }}"})
	told := f.text("web", "mine.get", "role:db", "test.ping", "pillar")
	if !strings.Contains(told, "cannot be decided") || strings.Contains(told, "hunter2") {
		t.Errorf("the minion was told: %s", told)
	}
}
