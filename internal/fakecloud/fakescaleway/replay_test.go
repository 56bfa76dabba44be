package fakescaleway

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// replay sends a recording's requests to a fake, with the recorded ids exchanged for the fake's.
type replay struct {
	t    *testing.T
	fake *Fake
	ids  map[string]string
}

func TestTheFakeAnswersAsTheRecordingsDo(t *testing.T) {
	var compared, total int
	for name, exchanges := range Recordings(t, "*/*") {
		t.Run(name, func(t *testing.T) {
			r := replay{t, Start(t, fakecloud.Options{Manual: true, PageSize: 100}), map[string]string{}}
			r.learnImages(exchanges)
			for _, exchange := range exchanges {
				// What follows depends on calls that Natron never makes.
				if strings.HasSuffix(exchange.Request.URL, "/detach-volume") || strings.Contains(exchange.Request.Body, `"server":null`) {
					break
				}
				if total++; r.play(exchange) {
					compared++
				}
			}
		})
	}
	if t.Logf("compared %d of %d exchanges", compared, total); compared < total*2/3 {
		t.Error("too few exchanges were compared")
	}
}

func parse(text string) (parsed object) {
	_ = json.Unmarshal([]byte(text), &parsed) // an empty body has no fields
	return parsed
}

func field(o any, path ...string) any {
	for _, name := range path {
		inner, _ := o.(object)
		o = inner[name]
	}
	return o
}

// learnImages pairs each recorded image with one of the fake's for the same kind of root volume.
func (r replay) learnImages(exchanges []Exchange) {
	for _, exchange := range exchanges {
		body := parse(exchange.Response.Body)
		for _, recorded := range []any{body["image"], field(body, "server", "image")} {
			if id, ok := field(recorded, "id").(string); ok {
				r.ids[id] = fakecloud.Find(r.fake.images, func(i *image) bool {
					return i.zone == field(recorded, "zone") && i.arch == x86 && (i.storage == sbs) == (field(recorded, "root_volume", "volume_type") == "sbs_snapshot")
				}).id
			}
		}
	}
}

func (r replay) request(exchange Exchange) *http.Request {
	swap := func(text string) string {
		return uuidPattern.ReplaceAllStringFunc(text, func(id string) string {
			if ours, ok := r.ids[id]; ok {
				return ours
			}
			return id
		})
	}
	url := strings.Replace(swap(exchange.Request.URL), "ubuntu_bionic", "ubuntu_focal", 1) // the fake has fewer labels
	if base, last, _ := strings.Cut(url, "/ips/"); r.ids[last] != "" {                     // an address can stand for its id
		url = base + "/ips/" + r.ids[last]
	}
	request, err := http.NewRequest(exchange.Request.Method, r.fake.URL+url, strings.NewReader(swap(exchange.Request.Body)))
	if err != nil {
		r.t.Fatal(err)
	}
	request.Header.Set("X-Auth-Token", Token)
	return request
}

// play moves the fake's clock on until it answers as recorded. It reports whether the two were compared.
func (r replay) play(exchange Exchange) bool {
	request := r.request(exchange)
	if _, pattern := r.fake.routes.Handler(request); pattern == "" || strings.Contains(pattern, "/iam/") || strings.Contains(pattern, "/ipam/") {
		return false
	}
	recorded := parse(exchange.Response.Body)
	for steps := 0; ; steps++ {
		status, header, answer := r.send(r.request(exchange))
		got, want := summary(status, answer), summary(exchange.Response.Code, recorded)
		if got == want {
			r.compareShape(exchange.Request.URL, answer, recorded)
			if _, counted := exchange.Response.Headers["X-Total-Count"]; counted != (header.Get("X-Total-Count") != "") {
				r.t.Errorf("%s: only one side has X-Total-Count", exchange.Request.URL)
			}
			if request.Method == http.MethodPost {
				r.learnIDs(answer, recorded)
			}
			return true
		}
		// All servers share the fake's clock, so waiting for one can carry another past a passing state.
		if field(recorded, "server", "state") == "starting" && field(answer, "server", "state") == "running" && r.creates() > 1 {
			return false
		}
		if steps == 10 || (request.Method != http.MethodGet && status < http.StatusBadRequest) {
			r.t.Fatalf("%s %s\nthe fake:      %s\nthe recording: %s", request.Method, exchange.Request.URL, got, want)
		}
		r.fake.Advance(1)
	}
}

func (r replay) creates() int {
	return len(slices.DeleteFunc(r.fake.Requests(), func(request fakecloud.Request) bool {
		return request.Method != http.MethodPost || !strings.HasSuffix(request.Path, "/servers")
	}))
}

func (r replay) send(request *http.Request) (int, http.Header, object) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	return response.StatusCode, response.Header, parse(string(body))
}

// summary is what must be equal: the status, the kind of error, and the state of a server, volume or address.
func summary(status int, body object) string {
	facts := []any{status, body["resource"], body["status"], body["size"], field(body, "volume", "state"), field(body, "ip", "state"), field(body, "ip", "type")}
	if server, ok := body["server"].(object); ok {
		volumes := server["volumes"].(object)
		for _, slot := range slices.Sorted(maps.Keys(volumes)) {
			facts = append(facts, slot, field(volumes, slot, "volume_type"), field(volumes, slot, "size"))
		}
		facts = append(facts, server["state"], server["state_detail"] == "terminating")
		// The details of a passing state vary from one recording to the next.
		if server["state"] != "starting" && server["state"] != "stopping" {
			facts = append(facts, server["state_detail"], server["allowed_actions"], len(server["public_ips"].([]any)))
		}
	}
	return fmt.Sprintln(facts...)
}

// compareShape checks that the fake invents no field, and gives none another type.
func (r replay) compareShape(path string, ours, recorded any) {
	if ours == nil || recorded == nil {
		return
	}
	if reflect.TypeOf(ours) != reflect.TypeOf(recorded) {
		r.t.Errorf("%s is %T in the fake and %T in the recording", path, ours, recorded)
		return
	}
	switch ours := ours.(type) {
	case []any:
		if recorded := recorded.([]any); len(ours) > 0 && len(recorded) > 0 {
			r.compareShape(path+"[]", ours[0], recorded[0])
		}
	case object:
		for name, inner := range ours {
			theirs, known := recorded.(object)[name]
			// Sizes are keyed by name, and the first of a list may have either kind of volume.
			if !known && !strings.HasSuffix(path, ".servers") && !strings.Contains(path, "[].volumes") {
				r.t.Errorf("%s.%s is not in the recording", path, name)
			}
			r.compareShape(path+"."+name, inner, theirs)
		}
	}
}

func (r replay) learnIDs(ours, recorded any) {
	described, _ := ours.(object)
	for name, inner := range described {
		if theirs, ok := field(recorded, name).(string); ok && (name == "id" || name == "address") && inner != nil {
			r.ids[theirs] = inner.(string)
		} else if name != "image" {
			r.learnIDs(inner, field(recorded, name))
		}
	}
}

func TestANamedRootVolumeGivesAServerThatRunsAndNeverAnswers(t *testing.T) {
	for root, dead := range map[string]bool{`"size": 20000000000`: false, `"size": 20000000000, "name": "root"`: true} {
		r := replay{t: t, fake: Start(t, fakecloud.Options{Manual: true})}
		post := func(path, body string) object {
			var exchange Exchange
			exchange.Request.Method, exchange.Request.URL, exchange.Request.Body = http.MethodPost, "/instance/v1/zones/fr-par-1/servers"+path, body
			_, _, answer := r.send(r.request(exchange))
			return answer
		}
		image := fakecloud.Find(r.fake.images, func(i *image) bool { return i.storage == local })
		made := post("", fmt.Sprintf(`{"project": %q, "commercial_type": "DEV1-M", "image": %q, "volumes": {"0": {"volume_type": "l_ssd", %s}}}`, Project, image.id, root))
		post(fmt.Sprintf("/%s/action", field(made, "server", "id")), `{"action": "poweron"}`)
		r.fake.Advance(2)
		server := r.fake.Inventory(fakecloud.Server)[0]
		if spec, _ := server.Machine.Spec(); server.State != "running" || spec.Dead != dead {
			t.Errorf("with %s the server is %s, and dead: %v", root, server.State, spec.Dead)
		}
	}
}
