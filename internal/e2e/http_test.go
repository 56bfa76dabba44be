package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestAProgramCreatesAMachineOverHTTPSAndNoSecretIsLogged(t *testing.T) {
	t.Parallel()
	python, curl := testenv.NeedTool(t, "python3"), testenv.NeedTool(t, "curl")
	address := mastertest.FreeNodes(1)[0]
	_, port, _ := net.SplitHostPort(address)
	m := Start(t, map[string]string{
		"master":          "http_port: " + port + "\nhttp_interface: 0.0.0.0\n",
		"cloud.providers": "here: {driver: local}\n", "cloud.profiles": "folder: {provider: here, isolate: False}\n",
	})
	run := func(program string, args ...string) string {
		printed, err := m.command(t.Context(), program, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, printed)
		}
		return string(printed)
	}
	m.Run("access", "issue", "builder", "--role", "operate")
	m.Run("access", "issue", "prometheus", "--role", "watch")
	url := "https://" + address
	t.Cleanup(func() { m.Try("cloud", "-d", "-y", "web1") })
	testenv.WantText(t, run(python, testenv.Must(filepath.Abs("../../examples/http/create_machine.py")), url, "builder.cred", "folder", "web1"), "web1 is created")

	get := func(args ...string) string {
		return run(curl, append([]string{"-sS", "--cacert", "prometheus.ca.pem"}, args...)...)
	}
	token := value.Text(Result{Out: get("-c", "cookies", "-H", "Content-Type: application/json", "-d", "@builder.cred", "-o", "/dev/null", "-w", `"%header{x-auth-token}"`, url+"/login")}.Field())
	testenv.WantText(t, get("-b", "cookies", url, "-d", "client=local", "-d", "tgt=*", "-d", "fun=test.ping"), `{"return": [{"web1": true}]}`)
	testenv.WantText(t, get(url+"/events?cursor=wrong&token="+token), `"status": 400`)
	password := strings.TrimSpace(string(testenv.Must(os.ReadFile(filepath.Join(m.Dir, "prometheus.nk")))))
	testenv.WantText(t, get("-u", "prometheus:"+password, url+"/metrics"), "natron_minions_connected 1", `natron_cloud_phase_seconds_count{driver="local",phase="deploying"} 1`)
	testenv.WantText(t, get("-u", password+":prometheus", url+"/metrics"), `"status": 401`)
	testenv.WantText(t, run(curl, "-sS", "http://"+address+"/healthz"), "HTTPS server")

	log := m.Log()
	testenv.WantText(t, log, "refused a login")
	for _, secret := range []string{token, password, testenv.Must(bus.ReadCredential(filepath.Join(m.Dir, "builder.cred"))).Seed} {
		if strings.Contains(log, secret) {
			t.Errorf("the log has %s", secret)
		}
	}
}
