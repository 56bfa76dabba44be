package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/web/session"
	pb "github.com/natron-fleet/natron/proto"
)

func TestOneCredentialsStreamsAreLimited(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	v := visit(t, f.issue("wanda", pb.Role_ROLE_WATCH, "salt/cloud/*"))
	var closeLast func() error
	for range session.MaxStreams {
		answer := v.send(http.MethodGet, "data/live", "")
		t.Cleanup(func() { _ = answer.Body.Close() })
		equal(t, "within the limit", answer.StatusCode, http.StatusOK)
		closeLast = answer.Body.Close
	}
	equal(t, "past the limit", v.status("data/live"), http.StatusTooManyRequests)
	equal(t, "another credential", visit(t, f.Client).status("data/live"), http.StatusOK)
	testenv.Must(0, closeLast())
	testenv.Eventually(t, "there is room again", func() bool { return v.status("data/live") == http.StatusOK })
}
