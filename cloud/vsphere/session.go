package vsphere

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

// sessions keeps one session for each account, since a vCenter holds each for half an hour and allows only so many.
type sessions struct {
	mu        sync.Mutex
	byAccount map[account]*session
}

func (s *sessions) open(provider *value.Map, env cloud.Environment) (*session, error) {
	a, err := readAccount(provider, env)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAccount[a] == nil {
		s.byAccount[a] = &session{account: a, transport: newTransport(a, env)}
	}
	return s.byAccount[a], nil
}

type repeatableKey struct{}

// repeatable says whether requests may be sent twice. SOAP has no other method than POST to tell by.
func repeatable(ctx context.Context, may bool) context.Context {
	return context.WithValue(ctx, repeatableKey{}, may)
}

func newTransport(a account, env cloud.Environment) http.RoundTripper {
	// A vCenter sets no rate limit, but it serves everyone else too.
	return env.Accounts.ClientFor(a.endpoint.Host, cloud.RateLimit{PerSecond: 200, Burst: 1000}, cloud.API{
		TLS: a.trust.config(), Trust: fmt.Sprint(a.trust),
		Repeatable: func(request *http.Request) bool { return request.Context().Value(repeatableKey{}) == true },
		Status: func(status int, body []byte) int {
			// A SOAP fault comes with this status, and is a clear answer.
			if status == http.StatusInternalServerError && bytes.Contains(body, []byte("<faultcode>")) {
				return http.StatusOK
			}
			return status
		},
	}).Transport
}

// session logs in when it is first used, and again whenever the vCenter has ended the login.
type session struct {
	account
	transport   http.RoundTripper
	attempts    translate.Cache[attempt]
	inventories translate.Cache[inventory]

	mu      sync.Mutex
	current *login
	// expired counts the logins that have ended, and so names the attempt at the next one.
	expired int
}

// login is a client with a session cookie.
type login struct {
	*soap.Client
	content types.ServiceContent
}

// attempt keeps a refusal as a result, so that the machines of a map do not each try a wrong
// password and get the account locked.
type attempt struct {
	login   *login
	refusal error
}

func (s *session) login(ctx context.Context) (*login, error) {
	s.mu.Lock()
	current, expired := s.current, s.expired
	s.mu.Unlock()
	if current != nil {
		return current, nil
	}
	made, err := s.attempts.Get(ctx, fmt.Sprint(expired), func() (attempt, error) {
		fresh, err := s.logIn(repeatable(ctx, true))
		if is[*types.InvalidLogin](err) {
			return attempt{refusal: cloud.CodeCredentials.Mark(fmt.Errorf("%s refused the login of %s; check the provider's user and password", s.endpoint.Host, s.user))}, nil
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.current = fresh
		return attempt{login: fresh}, err
	})
	if err != nil {
		return nil, err
	}
	return made.login, made.refusal
}

// expire forgets a login, unless another request has done so already.
func (s *session) expire(ended *login) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == ended {
		s.current = nil
		s.expired++
	}
}

func (s *session) logIn(ctx context.Context) (fresh *login, err error) {
	fresh = &login{Client: soap.NewClient(&s.endpoint, false)}
	fresh.Transport, fresh.Namespace, fresh.Version, fresh.UserAgent = s.transport, "urn:"+vim25.Namespace, vim25.Version, "natron"
	if fresh.content, err = methods.GetServiceContent(ctx, fresh); err != nil {
		return nil, s.explain(err, "connecting to the vCenter")
	}
	if fresh.content.About.ApiType != "VirtualCenter" || fresh.content.SessionManager == nil {
		return nil, fmt.Errorf("%s is no vCenter, and an ESXi host cannot clone by itself; set url to the vCenter", s.endpoint.Host)
	}
	_, err = methods.Login(ctx, fresh, &types.Login{This: *fresh.content.SessionManager, UserName: s.user, Password: s.password, Locale: "en_US"})
	if err != nil {
		return nil, s.explain(err, "logging in")
	}
	return fresh, nil
}

// send makes a request with a live login. A vCenter does nothing for one that has ended, so then
// any request can be sent again.
func (s *session) send(ctx context.Context, what string, request func(*login) error) error {
	for renewed := false; ; renewed = true {
		current, err := s.login(ctx)
		if err != nil {
			return err
		}
		if err = request(current); renewed || !is[*types.NotAuthenticated](err) {
			return s.explain(err, what)
		}
		s.expire(current)
	}
}

// read is send for a request that changes nothing.
func (s *session) read(ctx context.Context, what string, request func(context.Context, *login) error) error {
	return s.send(ctx, what, func(l *login) error { return request(repeatable(ctx, true), l) })
}

// explain words a failed request, and says what the lifecycle should do about it.
func (s *session) explain(err error, what string) error {
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted(s.endpoint.Host, refusal)
	}
	switch {
	case err == nil:
		return nil
	case soap.IsSoapFault(err):
		return s.refused(what, err, soap.ToSoapFault(err).String)
	case soap.IsVimFault(err):
		return s.refused(what, err, "")
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return translate.Failure(err, fmt.Sprintf("%s at %s: %v", what, s.endpoint.Host, err), s.password)
}

// refused words a fault, whether it is the answer to a request or the end of a task.
func (s *session) refused(what string, err error, message string) error {
	text := fmt.Sprintf("%s: the vCenter says %q", what, message)
	cause := faultOf(err)
	if cause != nil {
		text += " (" + reflect.TypeOf(cause).Elem().Name() + ")"
		for _, detail := range cause.GetMethodFault().FaultMessage {
			text += " " + strings.TrimSpace(detail.Message)
		}
	}
	switch cause := cause.(type) {
	case *types.NoPermission:
		text += fmt.Sprintf("; grant %s the privilege %s", s.user, cause.PrivilegeId)
	case *types.TaskInProgress, *types.ConcurrentAccess, *types.InvalidPowerState:
		// Something else has the VM, or changed it since it was looked at. Each step looks before it acts.
		err = errors.Join(cloud.ErrBusy, err)
	}
	return translate.Failure(err, text, s.password)
}

// faultOf returns the fault that an error stems from, or nil.
func faultOf(err error) types.BaseMethodFault {
	var carrier interface{ Fault() types.BaseMethodFault }
	if errors.As(err, &carrier) {
		return carrier.Fault()
	}
	return nil
}

func is[F types.BaseMethodFault](err error) bool {
	_, ok := faultOf(err).(F)
	return ok
}
