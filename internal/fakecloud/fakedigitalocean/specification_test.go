package fakedigitalocean_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
)

func TestRequestsAreHeldToTheSpecification(t *testing.T) {
	if _, found := fakecloud.Evidence(fakedigitalocean.SpecificationFile); !found {
		t.Skip("DigitalOcean's specification is not part of the repository, and is not in ../shared/clouds, so no request is validated")
	}
	for _, c := range []struct {
		method, path, body string
		valid              bool
	}{
		{http.MethodPost, "/v2/droplets", `{"name":"web-1","size":"s","image":1,"volumes":[{"id":"00000000-0000-4000-8000-000000000000"}]}`, true},
		{http.MethodPost, "/v2/droplets", `{"name":"web_1","size":"s","image":1}`, false},
		{http.MethodPost, "/v2/droplets", `{"name":"web-1","image":1}`, false},
		{http.MethodPost, "/v2/droplets/1/actions", `{"type":"explode"}`, false},
		{http.MethodGet, "/v2/droplets?per_page=200", "", true},
		{http.MethodGet, "/v2/droplets?per_page=201", "", false},
		{http.MethodGet, "/v2/nothing", "", false},
	} {
		request := httptest.NewRequest(c.method, c.path, strings.NewReader(c.body))
		request.Header.Set("Content-Type", "application/json")
		if err := fakedigitalocean.Validate(request); (err == nil) != c.valid {
			t.Errorf("%v: %v", c, err)
		}
	}
}
