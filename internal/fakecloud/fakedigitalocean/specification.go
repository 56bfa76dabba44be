package fakedigitalocean

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"regexp"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

// SpecificationFile is the argument for fakecloud.Evidence.
const SpecificationFile = "digitalocean/openapi-subset.json"

// specification is slow to load and never changes. It is nil if the file is not at hand.
var specification = sync.OnceValues(func() (routers.Router, error) {
	path, found := fakecloud.Evidence(SpecificationFile)
	if !found {
		return nil, nil
	}
	document, err := openapi3.NewLoader().LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	document.Servers = nil
	// Some of DigitalOcean's own examples break their schemas.
	return legacy.NewRouter(document, openapi3.DisableExamplesValidation())
})

// volumeObject is how godo names a droplet's volume, where the specification has a bare id.
var volumeObject = regexp.MustCompile(`\{"id":("[0-9a-f-]{36}")\}`)

// Validate checks a request against the specification, if that is at hand, and leaves its body unread.
func Validate(r *http.Request) error {
	router, err := specification()
	if router == nil {
		return err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	checked := r.Clone(context.Background())
	checked.Body = io.NopCloser(bytes.NewReader(volumeObject.ReplaceAll(body, []byte("$1"))))
	route, parameters, err := router.FindRoute(checked)
	if err != nil {
		return err
	}
	return openapi3filter.ValidateRequest(checked.Context(), &openapi3filter.RequestValidationInput{
		Request: checked, Route: route, PathParams: parameters,
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	})
}
