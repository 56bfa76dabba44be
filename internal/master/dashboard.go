package master

import (
	"net/http"

	"github.com/natron-fleet/natron/internal/web/session"
)

// mountDashboard is called only when HTTP is on. Operators are being served by then, so it must not
// add to s.operations; s.signer and web.ReadSettings are there for an operation that is offered earlier.
func (s *services) mountDashboard(*http.ServeMux, *session.Signer) {}
