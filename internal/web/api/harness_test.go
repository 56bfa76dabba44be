package api_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// site is a master that serves HTTP.
type site struct {
	*mastertest.Master
	t   *testing.T
	url string
}

// withHTTP returns a master's files with a free port in them, and its URL.
func withHTTP(more map[string]string) (files map[string]string, url string) {
	address := mastertest.FreeNodes(1)[0]
	_, port, _ := net.SplitHostPort(address)
	files = map[string]string{"master.d/http.conf": "http_port: " + port}
	maps.Copy(files, more)
	return files, "http://" + address
}

func start(t *testing.T, more map[string]string, drivers ...cloud.Kind) site {
	t.Parallel()
	files, url := withHTTP(more)
	return site{mastertest.Start(t, files, drivers...), t, url}
}

func (s site) join(ids ...string) {
	for _, id := range ids {
		s.t.Cleanup(testenv.Must(s.Join(s.t.Context(), mastertest.NewMinion(id), s.t.TempDir())))
	}
}

// visitor makes requests with some headers.
type visitor struct {
	site
	headers    map[string]string
	credential bus.Credential
}

func (s site) stranger() visitor { return visitor{site: s} }

func (s site) login(name string, role pb.Role, pattern bus.Pattern) visitor {
	v := visitor{site: s, credential: testenv.Must(s.Client.Issue(s.t.Context(), client.Access{Name: name, Role: role, Pattern: pattern}))}
	return v.again()
}

func (s site) operator() visitor { return s.login("ops", pb.Role_ROLE_OPERATE, "") }

// again logs in for a new token.
func (v visitor) again() visitor {
	return v.with("X-Auth-Token", v.want(200, "POST /login", v.form()).text("return:0:token"))
}

func (v visitor) form() string {
	return "username=" + string(v.credential.Principal) + "&password=" + v.credential.Seed
}

func (v visitor) token() string { return v.headers["X-Auth-Token"] }

func (v visitor) with(name, text string) visitor {
	headers := map[string]string{}
	maps.Copy(headers, v.headers)
	headers[name], v.headers = text, headers
	return v
}

// opened is an answer whose body is closed when the test ends.
type opened struct{ *http.Response }

// open sends a request such as "GET /jobs". A body is JSON if it looks so, and else a form.
func (v visitor) open(line, body string) opened {
	ctx, cancel := context.WithTimeout(v.t.Context(), 2*time.Minute)
	v.t.Cleanup(cancel)
	method, path, _ := strings.Cut(line, " ")
	request := testenv.Must(http.NewRequestWithContext(ctx, method, v.url+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.IndexAny(body, "[{") == 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, text := range v.headers {
		request.Header.Set(name, text)
	}
	request.Close, request.Host = true, cmp.Or(v.headers["Host"], request.Host)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	v.t.Cleanup(func() { response.Body.Close() })
	return opened{response}
}

type reply struct {
	http.Header
	body string
}

func (v visitor) want(status int, line, body string) reply {
	v.t.Helper()
	response := v.open(line, body)
	defer response.Body.Close()
	got := reply{Header: response.Header}
	if response.Header.Get("Content-Type") != "text/event-stream" {
		got.body = strings.TrimSpace(string(testenv.Must(io.ReadAll(response.Body))))
	}
	if response.StatusCode != status {
		v.t.Errorf("%.100s %.200s: status %d, want %d: %.300s", line, body, response.StatusCode, status, got.body)
	}
	return got
}

// text returns the part of a JSON document at a path such as return:0:jid.
func (r reply) text(path string) string {
	document, _ := value.ParseJSON([]byte(r.body))
	found, ok := value.Traverse(document, path, ":")
	if !ok {
		return ""
	}
	return value.Text(found)
}

type stream struct{ *bufio.Reader }

func (v visitor) listen(path string) stream {
	v.t.Helper()
	response := v.open("GET "+path, "")
	if response.StatusCode != http.StatusOK {
		v.t.Fatalf("GET %s: %s", path, response.Status)
	}
	return streamOf(response)
}

func streamOf(response opened) stream { return stream{bufio.NewReader(response.Body)} }

// next returns the next event, whose body is empty if the stream has ended, and its id.
func (s stream) next() (event reply, id string) {
	for {
		line, err := s.ReadString('\n')
		switch name, text, _ := strings.Cut(strings.TrimSpace(line), ": "); {
		case errors.Is(err, io.EOF):
			return reply{}, id
		case err != nil:
			panic(err)
		case name == "id":
			id = text
		case name == "data":
			return reply{body: text}, id
		}
	}
}
