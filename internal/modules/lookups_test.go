package modules_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func templateHost(t *testing.T) *execution.Host {
	host := executiontest.New(t, executiontest.Options{
		Grains: "{id: minion, os_family: Debian, roles: [web, db], ipv4: [10.0.0.4], app: {from: grains, g: 1}}",
		Pillar: "{app: {from: pillar, ports: [80], users: [{ann: 1}]}, 22: ssh, nothing: null, token: 'sdb://vault/x'}",
		Files:  map[string]string{"f/defaults.yaml": "a: {b: 1}", "f/sub/x.yaml": "who: {{ who }}", "_states/own.py": ""},
	})
	host.Table, host.Options = modules.All(), executiontest.Map(t, "{app: {o: 1}, nodegroups: {webs: 'G@roles:web'}}")
	return host
}

// wantCalls evaluates each `salt.CALL` in turn. A want that starts with ! is part of an error.
func wantCalls(t *testing.T, host *execution.Host, calls [][2]string) {
	t.Helper()
	for _, c := range calls {
		got, err := render.Template(t.Context(), host, "t", "{{ salt."+c[0]+" }}", nil)
		if part, fails := strings.CutPrefix(c[1], "!"); fails {
			testenv.WantText(t, fmt.Sprint(err), part)
		} else if err != nil || got != c[1] {
			t.Errorf("%s: got %q, %v; want %q", c[0], got, err, c[1])
		}
	}
}

func TestReadingGrainsPillarAndOptions(t *testing.T) {
	wantCalls(t, templateHost(t), [][2]string{
		{"grains.get('roles:-1')", "db"},
		{"grains.get('app|g', delimiter='|')", "1"},
		{"grains.item('roles:0', 'no', default=0)", "{'roles:0': 'web', 'no': 0}"},
		{"grains.ls()", "['app', 'id', 'ipv4', 'os_family', 'roles']"},
		{"grains.has_value('app:no')", "False"},
		{"grains.equals('app:g', '1')", "True"},
		{"grains.filter_by({'Deb*': {'a': {'x': 1}}, 'b': {'a': {'y': 1}}}, base='b', merge={'a': {'z': 1}})", "{'a': {'y': 1, 'x': 1, 'z': 1}}"},
		{"grains.filter_by({'db': 1, 'web': 2}, 'roles')", "2"},
		{"grains.filter_by({'*': 1, 'other': 2}, 'no', default='other')", "2"},
		{"grains.filter_by({}, merge='')", "None"},
		{"grains.filter_by({'Debian': {}}, merge='x')", "!merge must be a mapping"},
		{"pillar.get('app:users:ann')", "1"},
		{"pillar.get('22')", "ssh"},
		{"pillar.get('no')", ""},
		{"pillar.get('nothing', 1)", "None"},
		{"pillar.get('app:ports', [443], merge=True)", "[443, 80]"},
		{"pillar.get('app', {'ports': [1], 'd': 1}, merge=True, merge_nested_lists=True)", "{'ports': [1, 80], 'd': 1, 'from': 'pillar', 'users': [{'ann': 1}]}"},
		{"pillar.items('app:from')", "{'app:from': 'pillar'}"},
		{"pillar.keys('app')", "['from', 'ports', 'users']"},
		{"pillar.keys('no')", "!has no key"},
		{"pillar.ls()", "['app', 22, 'nothing', 'token']"},
		{"pillar.raw('no')", "{}"},
		{"pillar.obfuscate('app:ports')", "{'app:ports': ['<int>']}"},
		{"pillar.filter_by({'pillar': 1}, 'app:from')", "1"},
		{"config.get('app')", "{'o': 1}"},
		{"config.get('app:from')", "grains"},
		{"config.get('app:from', omit_grains=True)", "pillar"},
		{"config.get('app', merge='recurse').keys() | list", "['from', 'ports', 'users', 'g', 'o']"},
		{"config.get('app:g', 'hidden', merge='overwrite')", "hidden"},
		{"config.get('token')", "!cannot resolve"},
		{"config.option('os_*', wildcard=True)", "{'os_family': 'Debian'}"},
		{"config.option('app:o')", ""},
		{"match.compound('N@webs and I@app:ports:80 and S@10.0.0.0/8')", "True"},
		{"match.list(['a', 'b'], minion_id='b')", "True"},
		{"match.grain('roles:cache')", "False"},
		{"match.filter_by({'db*': {}, 'm*': {'a': 1}}, merge={'b': 2})", "{'a': 1, 'b': 2}"},
		{"match.search_by({'x': ['a', 'm*'], 'y': ['b']})", "['x']"},
		{"match.ifelse('a', 1, 'G@roles:db', 2, 3)", "2"},
	})
}

// The banners and the seeded numbers are what Salt and Python give.
func TestTemplateHelpers(t *testing.T) {
	t.Setenv("NATRON_EXAMPLE", "x")
	wantCalls(t, templateHost(t), [][2]string{
		{"defaults.get('f:a:b')", "1"},
		{"defaults.merge(None, {'a': 1}, in_place=False)", "{'a': 1}"},
		{"defaults.update({'n': {'l': [2]}, 'm': None}, {'l': [1]})", "{'n': {'l': [1, 2]}, 'm': {'l': [1]}}"},
		{"defaults.deepcopy([{}])", "[{}]"},
		{"slsutil.merge({'a': {'x': 1}}, {'a': {'y': 1}})", "{'a': {'x': 1, 'y': 1}}"},
		{"slsutil.merge({'a': {'x': 1}}, {'a': {'y': 1}}, 'overwrite')", "{'a': {'y': 1}}"},
		{"slsutil.merge({'a': 1}, {'a': 2}, 'list')", "{'a': [1, 2]}"},
		{"slsutil.merge({}, {}, 'aggregate')", "!not supported"},
		{"slsutil.merge_all([{'a': [1]}, {'a': [2]}], merge_lists=True)", "{'a': [1, 2]}"},
		{"slsutil.renderer('salt://f/sub/x.yaml', who='me')", "{'who': 'me'}"},
		{"slsutil.renderer(string='{{ 1 }}: x', default_renderer='jinja')", "1: x"},
		{"slsutil.serialize('yaml', {'a': [1]}, default_flow_style=False)", "a:\n- 1"},
		{"slsutil.serialize('json', {'b': 1, 'a': None})", `{"b": 1, "a": null}`},
		{"slsutil.deserialize('yaml', 'a: yes')", "{'a': True}"},
		{"slsutil.boolstr(0, 'on', 'off')", "off"},
		{"slsutil.findup('f/sub', ['no', 'defaults.yaml'])", "f/defaults.yaml"},
		{"slsutil.dir_exists('f/sub') ~ salt.slsutil.file_exists('f/sub') ~ salt.slsutil.path_exists('../f')", "TrueFalseFalse"},
		{"slsutil.banner(30, ' *', '*', '/**', '**/', 'odd', 'x')", "/**\n *****************************\n *                           *\n *            odd            *\n *                           *\n * x                         *\n *****************************\n**/"},
		{"slsutil.banner(41, title='Hi there', text='one two three four five six seven eight').split('\\n')[2:6:3]", "['#                Hi there               #', '# eight                                 #']"},
		{"random.seed()", "2"},
		{"random.seed(60, 'web01.example.test')", "7"},
		{"random.rand_int(0, 999, 42)", "654"},
		{"random.seed(2 ** 40, 0)", "849735321549"},
		{"random.rand_int(2, 1)", "!nothing to choose"},
		{"random.get_str(40, lowercase=False, uppercase=False, punctuation=False).isdigit()", "True"},
		{"random.get_str() == salt.random.get_str()", "False"},
		{"random.hash('abc', 'md5')", "900150983cd24fb0d6963f7d28e17f72"},
		{"hashutil.sha256_digest('abc')[:16]", "ba7816bf8f01cfea"},
		{"hashutil.base64_b64decode(salt.hashutil.base64_encodestring('x' * 60)) | length", "60"},
		{"hashutil.hmac_compute('what do ya want for nothing?', 'Jefe')[:16]", "5bdcc146bf60754e"},
		{"hashutil.hmac_signature('a', 'b', 'c')", "False"},
		{"environ.item(['NATRON_EXAMPLE', 'NATRON_UNSET'], None)", "{'NATRON_EXAMPLE': 'x', 'NATRON_UNSET': None}"},
		{"environ.has_value('NATRON_EXAMPLE', 'y')", "False"},
	})
}

func TestDescribingTheMachine(t *testing.T) {
	wantCalls(t, templateHost(t), [][2]string{
		{"network.calc_net('172.17.0.5', '255.255.255.240')", "172.17.0.0/28"},
		{"network.ip_in_subnet('172.17.0.4', '172.16.0.0/12')", "True"},
		{"network.ip_in_subnet('x', '172.16.0.0/12')", "!not an IP address"},
		{"network.convert_cidr('10.1.0.0/16')", "{'network': '10.1.0.0', 'netmask': '255.255.0.0', 'broadcast': '10.1.255.255'}"},
		{"network.is_private('192.0.2.1') ~ salt.network.is_private('100.64.0.1')", "TrueFalse"},
		{"network.ip_addrs('lo', True, '127.0.0.1/32') ~ salt.network.ip_addrs(cidr='127.0.0.0/8')", "['127.0.0.1'][]"},
		{"network.interfaces().lo.inet[0]", "{'address': '127.0.0.1', 'netmask': '255.0.0.0', 'broadcast': None, 'label': 'lo'}"},
		{"network.interface_ip('lo')", "127.0.0.1"},
		{"network.hw_addr('no-such')", "!no interface"},
		{"dnsutil.A('127.0.0.1') ~ salt.dig.AAAA('127.0.0.1') ~ salt.dig.check_ip('::1/129')", "['127.0.0.1'][]False"},
		{"dnsutil.serial('z', True) | int < salt.dnsutil.serial('z', True) | int", "True"},
		{"status.time('%Y') | int > 2020", "True"},
		{"status.uptime().seconds >= 0 and salt.status.loadavg()['5-min'] >= 0", "True"},
		{"status.meminfo().MemTotal.unit", "kB"},
		{"disk.usage()['/']['1K-blocks'] | int > 0 and salt.disk.percent('/')[-1]", "%"},
		{"disk.usage('; ls')", "!takes only"},
		{"sys.list_functions('defaults', 'sys.d*')", "['defaults.deepcopy', 'defaults.get', 'defaults.merge', 'defaults.update', 'sys.doc']"},
		{"sys.list_state_functions('event')", "['event.send', 'event.wait']"},
		{"sys.doc('environ.get')['environ.get'].split('\\n')[1]", "Arguments: key, default"},
		{"saltutil.sync_modules() ~ salt.saltutil.refresh_pillar()", "[]True"},
		{"saltutil.sync_all()", "!base:_states/own.py"},
		{"saltutil.runner('x')", "!only mine.get"},
	})
}

func TestSettingGrains(t *testing.T) {
	wantCalls(t, templateHost(t), [][2]string{
		{"grains.setval('a', {'b': 1})", "{'a': {'b': 1}}"},
		{"grains.set('a:c:d', 2).changes", "{'a': {'b': 1, 'c': {'d': 2}}}"},
		{"grains.set('a:b:x', 2).result ~ salt.grains.delkey('a').result", "FalseFalse"},
		{"grains.delval('a:b').changes", "{'a': {'b': None, 'c': {'d': 2}}}"},
		{"grains.delkey('a', force=True).result ~ salt.grains.has_value('a')", "TrueFalse"},
		{"grains.append('roles', ['db', 'cache'])", "{'roles': ['web', 'db', 'cache']}"},
		{"grains.append('roles', 'db')", "The val db was already in the list roles"},
		{"grains.append('os_family', 'x')", "!not a valid list"},
		{"grains.remove('roles', 'web')", "{'roles': ['db', 'cache']}"},
		{"grains.setvals({'id': 'other'})", "!cannot be changed"},
		{"grains.get('id')", "minion"},
	})
}

func TestGrainStatesConverge(t *testing.T) {
	host := templateHost(t)
	host.Test = true
	if _, err := executiontest.Apply(t, host, "grains.present", "{name: new, value: 1}"); err != nil || len(testenv.Must(os.ReadDir(host.DataDir))) > 0 {
		t.Fatalf("a dry run failed (%v) or wrote a file", err)
	}
	for _, state := range [][2]string{
		{"present", "{name: 'site|rack', value: 7, delimiter: '|'}"}, {"list_present", "{name: tags, value: [a, b]}"},
		{"append", "{name: tags, value: c}"}, {"list_absent", "{name: tags, value: [a, z]}"},
		{"absent", "{name: 'app:g'}"}, {"absent", "{name: roles, destructive: True, force: True}"},
	} {
		executiontest.Converge(t, host, "grains."+state[0], state[1])
	}
	stored := value.Repr(testenv.Must(value.ReadYAML(filepath.Join(host.DataDir, "grains"))))
	testenv.WantText(t, stored, "'site': {'rack': 7}", "'tags': ['b', 'c']", "'g': None", "'removed': ['roles']")
	for state, arguments := range map[string]string{"exists": "{name: roles}", "present": "{name: tags, value: 1}", "append": "{name: none, value: 1}"} {
		if _, err := executiontest.Apply(t, host, "grains."+state, arguments); err == nil {
			t.Errorf("grains.%s %s succeeded", state, arguments)
		}
	}
}

func TestHTTPQuery(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.NotFound(w, r)
			return
		}
		user, _, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `[%q, %q, %q, %q, %q]`, r.Method, r.URL.Query().Get("q"), r.Header.Get("X"), user, testenv.Must(io.ReadAll(r.Body)))
	}))
	defer server.Close()
	query := "http.query('" + server.URL
	wantCalls(t, templateHost(t), [][2]string{
		{query + "', 'POST', params={'q': 'a&b'}, data='d', header_dict={'X': 1}, username='u', decode=True, verify_ssl=False).dict", "['POST', 'a&b', '1', 'u', 'd']"},
		{query + "/gone', verify_ssl=False)", "{'status': 404, 'error': 'HTTP 404: Not Found'}"},
		{query + "/?token=hunter2').error is match('.*certificate(?!.*hunter2)')", "True"},
	})
}

func TestLogWritesToTheJobsLog(t *testing.T) {
	host := templateHost(t)
	core, logged := observer.New(zap.InfoLevel)
	host.Log = zap.New(core)
	wantCalls(t, host, [][2]string{{"log.debug('hidden')", "True"}, {"log.warning({'a': 1})", "True"}})
	if got := logged.All(); len(got) != 1 || got[0].Message != "{'a': 1}" || got[0].Level != zap.WarnLevel {
		t.Errorf("got %v", got)
	}
}

type eventRecorder struct {
	execution.Master
	sent []string
}

func (r *eventRecorder) SendEvent(_ context.Context, tag string, data value.Value) error {
	r.sent = append(r.sent, tag+" "+value.Repr(data))
	return nil
}

func TestEventsReachTheMasterExceptInADryRun(t *testing.T) {
	host, master := templateHost(t), &eventRecorder{}
	wantCalls(t, host, [][2]string{{"event.send('a')", "!no master"}})
	host.Master = master
	wantCalls(t, host, [][2]string{{"event.send('a', {'k': 1}, with_grains=['id'], extra=2)", "True"}})
	for _, host.Test = range []bool{true, false} {
		if outcome, err := executiontest.Apply(t, host, "event.send", "{name: b, data: {k: 2}}"); err != nil || outcome.Changes.Len() == 0 {
			t.Errorf("got %v, %v", outcome, err)
		}
	}
	if got := strings.Join(master.sent, "; "); got != "a {'grains': {'id': 'minion'}, 'extra': 2, 'k': 1}; b {'k': 2}" {
		t.Errorf("got %s", got)
	}
}
