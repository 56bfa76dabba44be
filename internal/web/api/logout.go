package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/value"
)

const (
	logoutPrefix = "logout."
	logoutFormat = 1
	// maxLogouts keeps a credential that logs in and out all day from filling the bucket.
	maxLogouts   = 200
	storeTimeout = 10 * time.Second
)

// logouts are a credential's tokens that have been ended before their time.
type logouts struct {
	Format int          `json:"format"`
	Tokens []endedToken `json:"tokens"`
	// Through stands for those that the list had no room for: no token issued by then is good.
	Through time.Time `json:"through"`
}

type endedToken struct {
	ID      string    `json:"id"`
	Issued  time.Time `json:"issued"`
	Expires time.Time `json:"expires"`
}

func (l *logouts) holds(caller session.Caller) bool {
	return !caller.Issued.After(l.Through) || slices.ContainsFunc(l.Tokens, func(token endedToken) bool { return token.ID == caller.TokenID })
}

func (l *logouts) add(caller session.Caller) {
	l.Tokens = append(l.Tokens, endedToken{caller.TokenID, caller.Issued, caller.Expires})
	l.Tokens = slices.DeleteFunc(l.Tokens, func(token endedToken) bool { return token.Expires.Before(time.Now()) })
	slices.SortFunc(l.Tokens, func(a, b endedToken) int { return a.Issued.Compare(b.Issued) })
	if len(l.Tokens) > maxLogouts {
		l.Through, l.Tokens = l.Tokens[0].Issued, l.Tokens[1:]
	}
}

func logoutKey(caller session.Caller) string {
	return logoutPrefix + bus.Escape(caller.Principal.Name())
}

func (a *api) readLogouts(ctx context.Context, caller session.Caller) (_ *logouts, revision uint64, err error) {
	ended := &logouts{Format: logoutFormat}
	stored, err := a.Keys.Read(ctx, logoutKey(caller))
	if err == nil && !stored.Deleted {
		err = json.Unmarshal(stored.Value, ended)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("reading which tokens were logged out: %w", err)
	}
	return ended, stored.Revision, nil
}

// checkLoggedIn fails for a token that was logged out at any master.
func (a *api) checkLoggedIn(ctx context.Context, caller session.Caller) error {
	if caller.TokenID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	ended, _, err := a.readLogouts(ctx, caller)
	if err == nil && ended.holds(caller) {
		return session.ErrBadToken
	}
	return err
}

func (a *api) logout(x *exchange) error {
	if x.caller.TokenID != "" {
		if err := a.endToken(x.Request.Context(), x.caller); err != nil {
			return err
		}
	}
	x.setCookie("", -1)
	return x.answer(http.StatusOK, value.MapOf(value.Pair("return", value.String("Your token has been cleared"))))
}

func (a *api) endToken(ctx context.Context, caller session.Caller) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for {
		ended, revision, err := a.readLogouts(ctx, caller)
		if err != nil || ended.holds(caller) {
			return err
		}
		ended.add(caller)
		text, _ := json.Marshal(ended)
		if _, err := a.Keys.Swap(ctx, logoutKey(caller), revision, text); !streams.IsConflict(err) {
			return err
		}
	}
}
