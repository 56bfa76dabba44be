package dashboard

import (
	"crypto/rand"
	"io"
	"net/http"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/web/session"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	linkPurpose     session.Purpose = "dashboard-link"
	sessionLifetime                 = 7 * 24 * time.Hour
	longestSecret                   = 4 << 10
	// pageKeyHeader carries the half of a session that the page keeps in its origin's storage.
	pageKeyHeader = "Natron-Page"
)

// Link returns the path and fragment that sign a principal in. A browser sends no fragment to any
// server, so only the page itself can spend it.
func Link(signer *session.Signer, principal bus.Principal, lifetime time.Duration) string {
	return root + "#" + signer.Sign(linkPurpose, principal, lifetime)
}

// cookiePurpose ties a cookie to its page's key. SameSite does not tell ports apart, so any other
// server on the master's host name is sent the cookie, and its pages can have it sent here.
func cookiePurpose(pageKey string) session.Purpose { return session.Purpose("dashboard/" + pageKey) }

// cookie is named for the installation, as tunnels put several masters on one host name.
func (d *Dashboard) cookie(r *http.Request, token string, lifetime time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "natron-" + d.Installation[:8], Value: token, Path: root, MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.TLS != nil,
	}
}

// signIn trades a link's secret for a cookie and a page key.
func (d *Dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	secret, _ := io.ReadAll(io.LimitReader(r.Body, longestSecret)) // A part of one does not open.
	caller, err := d.Signer.Open(linkPurpose, string(secret))
	if err != nil {
		http.Error(w, "This link has expired, is incomplete, or is for a credential that has ended.", http.StatusUnauthorized)
		return
	}
	who := value.NewMap()
	who.Set("user", value.String(caller.Principal))
	used := &pb.Event{Body: &pb.Event_Data{Data: value.MapToProto(who)}}
	switch fresh, err := d.Journal.StoreOnce(r.Context(), "dashboard/"+caller.TokenID, bus.Topic{"natron", "dashboard", "sign-in"}, used); {
	case err != nil:
		http.Error(w, "The master could not note the sign-in: "+err.Error(), http.StatusServiceUnavailable)
	case !fresh:
		http.Error(w, "This link has been used already.", http.StatusUnauthorized)
	default:
		pageKey := rand.Text()
		http.SetCookie(w, d.cookie(r, d.Signer.Sign(cookiePurpose(pageKey), caller.Principal, sessionLifetime), sessionLifetime))
		_, _ = io.WriteString(w, pageKey)
	}
}

func (d *Dashboard) signOut(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, d.cookie(r, "", -time.Second))
}

// signedIn admits the sessions whose credentials may use an operation of the bus.
func (d *Dashboard) signedIn(operation string, next handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Another server on this host name can set a cookie of the same name.
		for _, cookie := range r.CookiesNamed(d.cookie(r, "", 0).Name) {
			caller, err := d.Signer.Open(cookiePurpose(r.Header.Get(pageKeyHeader)), cookie.Value)
			if err != nil {
				continue
			}
			if err := d.Permit(caller.Principal, operation); err != nil {
				http.Error(w, err.Error(), http.StatusForbidden)
			} else {
				next(w, r, caller)
			}
			return
		}
		http.Error(w, "The session has expired, or its credential has ended.", http.StatusUnauthorized)
	}
}
