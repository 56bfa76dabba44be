package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (*api) promptLogin(x *exchange) error {
	return x.answer(http.StatusOK, value.MapOf(value.Pair("status", value.None{}), value.Pair("return", value.String("Please log in"))))
}

func (a *api) login(x *exchange) error {
	token, described, err := a.signIn(x)
	if err != nil {
		return err
	}
	x.Header().Set(tokenHeader, token)
	x.setCookie(token, 0)
	return x.answer(http.StatusOK, returned(described))
}

// token is login without the cookie, in the shape of Salt's auth.mk_token.
func (a *api) token(x *exchange) error {
	_, described, err := a.signIn(x)
	if err != nil {
		return err
	}
	return x.answer(http.StatusOK, value.NewList(described))
}

func (a *api) signIn(x *exchange) (token string, described *value.Map, err error) {
	commands, err := x.readCommands()
	if err != nil {
		return "", nil, err
	}
	// The synonyms let a credential's file be the body.
	var asked struct {
		Name     string        `salt:"username,principal"`
		Password string        `salt:"password,seed"`
		Method   string        `salt:"eauth"`
		Lifetime time.Duration `salt:"token_expire"`
	}
	if value.Decode(commands[0].Map, &asked) != nil {
		return "", nil, refuse(http.StatusBadRequest, "username and password must be text, and token_expire a number of seconds")
	}
	if asked.Name == "" || asked.Password == "" {
		return "", nil, refuse(http.StatusUnauthorized, "give a credential's name as username, and the seed in its file as password")
	}
	caller, err := a.identify(x.Request, offered{Name: asked.Name, Password: asked.Password})
	if err != nil {
		return "", nil, err
	}
	start, lifetime := time.Now(), min(cmp.Or(max(asked.Lifetime, 0), a.TokenLifetime), a.TokenLifetime)
	token = a.Signer.Sign(purpose, caller.Principal, lifetime)
	permissions := value.NewList()
	if caller.Rights.Role >= pb.Role_ROLE_OPERATE {
		permissions = value.Strings([]string{".*", "@jobs", "@runner", "@wheel"})
	}
	return token, value.MapOf(
		value.Pair("token", value.String(token)), value.Pair("start", epochSeconds(start)), value.Pair("expire", epochSeconds(start.Add(lifetime))),
		value.Pair("user", value.String(caller.Principal)), value.Pair("name", value.String(caller.Principal)), value.Pair("eauth", value.String(cmp.Or(asked.Method, "auto"))),
		value.Pair("perms", permissions), value.Pair("role", value.String(bus.RoleName(caller.Rights.Role))),
	), nil
}

func epochSeconds(t time.Time) value.Float { return value.Float(t.UnixMilli()) / 1000 }

func (x *exchange) setCookie(token string, maxAge int) {
	http.SetCookie(x, &http.Cookie{
		Name: cookieName, Value: token, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: x.Request.TLS != nil, SameSite: http.SameSiteStrictMode,
	})
}
