package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

// measureHTTP opens a new connection for each request, as the command does.
func measureHTTP(b *testing.B, r *report) {
	m, address, made := startMaster(b), mastertest.FreeNodes(1)[0], 0
	_, port, _ := net.SplitHostPort(address)
	m.Write(map[string]string{"master.d/http.conf": "http_port: " + port + "\n"})
	m.Restart()
	post := func(path, token, body string) (http.Header, string) {
		request := testenv.Must(http.NewRequestWithContext(b.Context(), http.MethodPost, "http://"+address+path, strings.NewReader(body)))
		request.Close, request.Header = true, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "X-Auth-Token": {token}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			b.Fatal(err)
		}
		defer response.Body.Close()
		return response.Header, string(testenv.Must(io.ReadAll(response.Body)))
	}
	admin := testenv.Must(bus.ReadCredential(filepath.Join(m.Dir, "var/lib/natron", bus.LocalCredentialFile)))
	login, _ := post("/login", "", "username=admin&password="+admin.Seed)
	for _, minions := range []int{1, 50} {
		addMinions(m, made+1, minions)
		made = minions
		var overHTTP, byCommand times
		for range pingRounds {
			var answer string
			overHTTP.record(func() { _, answer = post("/", login.Get("X-Auth-Token"), "client=local&tgt=*&fun=test.ping") })
			if strings.Count(answer, "true") != minions {
				b.Fatalf("%d minions answered %s", minions, answer)
			}
			recordJob(b, m, &byCommand, minions, "True", "test.ping")
		}
		r.add(timed(fmt.Sprintf("test.ping over HTTP, %d at once", minions), overHTTP).beside("natron exec", byCommand, overHTTP, 0))
	}
}
