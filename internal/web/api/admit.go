package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/keys"
	"github.com/natron-fleet/natron/value"
)

const purpose session.Purpose = "api"

const (
	tokenHeader = "X-Auth-Token"
	cookieName  = "session_id"

	refusalsPerSecond, refusalsAtOnce = 1, 20
)

// offered is a token, or else a name and a password.
type offered struct {
	Token    string `salt:"token"`
	Name     string `salt:"username"`
	Password string `salt:"password"`
}

// admit finds who is calling, and fails unless their role allows the route.
func (a *api) admit(x *exchange, route route) (err error) {
	if route.proof == signingIn {
		return nil
	}
	if offer := offeredWith(x.Request, route.proof); offer != (offered{}) || route.proof != inBody {
		if x.caller, err = a.allow(x.Request, offer, route.operation); err != nil || route.proof != inBody {
			return err
		}
	}
	commands, err := x.readCommands()
	if err != nil {
		return err
	}
	for i, command := range commands {
		var offer offered
		if value.Decode(command.Map, &offer) != nil {
			return refuse(http.StatusBadRequest, "token, username and password must be text")
		}
		if offer == (offered{}) && !x.anonymous() {
			continue
		}
		if commands[i].caller, err = a.allow(x.Request, offer, route.operation); err != nil {
			return err
		}
	}
	return nil
}

func offeredWith(r *http.Request, proof proof) offered {
	token := r.Header.Get(tokenHeader)
	if name, password, ok := r.BasicAuth(); ok && token == "" {
		return offered{Name: name, Password: password}
	}
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token = cmp.Or(token, bearer)
	}
	if proof == inQuery {
		token = cmp.Or(token, r.URL.Query().Get("token"), r.URL.Query().Get("salt_token"))
	}
	// To SameSite, a page on another port of this host is no stranger. And even a GET can start a job.
	if cookie, err := r.Cookie(cookieName); err == nil && !strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site") {
		token = cmp.Or(token, cookie.Value)
	}
	return offered{Token: token}
}

func (a *api) allow(r *http.Request, offer offered, operation string) (session.Caller, error) {
	caller, err := a.identify(r, offer)
	if err != nil {
		return session.Caller{}, err
	}
	return caller, a.Authoriser.Permit(caller.Principal, operation)
}

// identify never locks a right password out: one cannot be guessed, and behind a proxy all callers
// have one address. The limit keeps wrong ones from filling the log or loading the store.
func (a *api) identify(r *http.Request, offer offered) (session.Caller, error) {
	if offer == (offered{}) {
		return session.Caller{}, refuse(http.StatusUnauthorized, "this needs a credential: send a token from POST /login as %s, or use basic authentication", tokenHeader)
	}
	caller, err := a.open(r.Context(), offer)
	wrongPassword := errors.Is(err, keys.ErrWrongSecret)
	if !wrongPassword && !errors.Is(err, keys.ErrNoCredential) {
		return caller, err
	}
	allowed := a.refusals.Allow()
	if !allowed && wrongPassword {
		return caller, refuse(http.StatusTooManyRequests, "%v, and logins are failing too often: check the password before you try again", err)
	}
	// Another master may just have issued the credential.
	if allowed && a.Keys.Sync(r.Context()) == nil {
		caller, err = a.open(r.Context(), offer)
	}
	if errors.Is(err, keys.ErrWrongSecret) {
		// The name is left out, since it may be a password in the wrong place.
		a.Log.Warn("refused a login", zap.String("from", r.RemoteAddr))
	}
	return caller, err
}

func (a *api) open(ctx context.Context, offer offered) (session.Caller, error) {
	if offer.Token == "" {
		principal, _, err := a.Authoriser.CheckSecret(offer.Name, offer.Password)
		if err != nil {
			return session.Caller{}, err
		}
		return a.Signer.Caller(principal)
	}
	caller, err := a.Signer.Open(purpose, strings.TrimSpace(offer.Token))
	if err != nil {
		return caller, err
	}
	return caller, a.checkLoggedIn(ctx, caller)
}
