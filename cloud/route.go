package cloud

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/natron-fleet/natron/internal/proxy"
)

// Route is the way that requests to one URL take from this host.
type Route struct {
	// proxy is nil for a direct connection.
	proxy *url.URL
	host  string
	// variable sets a proxy, or is empty. With no proxy, it is one that was passed over.
	variable string
	// exceptions is the variable that lists the hosts to reach directly.
	exceptions string
	// why and next are for a direct connection in spite of variable.
	why, next string
}

// Route says which proxy the requests to a URL use, and why. It fails if the proxy's variable is malformed.
func (a *Accounts) Route(target *url.URL) (Route, error) {
	own, other := "HTTPS_PROXY", "HTTP_PROXY"
	if target.Scheme == "http" {
		own, other = other, own
	}
	route := Route{host: target.Hostname(), exceptions: "NO_PROXY"}
	if name, _ := a.variable("NO_PROXY"); name != "" {
		route.exceptions = name
	}
	// The library decides only whether a host is exempt, since it passes over a malformed proxy in silence.
	exempt := func(list string) bool {
		through, _ := (&httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: list}).ProxyFunc()(target)
		return through == nil
	}
	name, address := a.variable(own)
	route.variable = name
	switch {
	case exempt(""):
		route.why, route.next = "loopback is never proxied", "check the address"
		return route, nil
	case name == "":
		route.variable, _ = a.variable(other)
		route.why, route.next = "an "+target.Scheme+" URL takes its proxy from "+own, "if it needs the proxy, set "+own+" for natron-master"
		return route, nil
	}
	for _, list := range []string{"NO_PROXY", "no_proxy"} {
		if exempt(a.getenv(list)) {
			route.why, route.next = list+" covers it", "if it needs the proxy, take it out of "+list+" and restart natron-master"
			return route, nil
		}
	}
	var err error
	if route.proxy, err = proxy.Parse(address); err != nil {
		return route, fmt.Errorf("%s in the environment of natron-master: %w", name, err)
	}
	return route, nil
}

// variable returns a variable as it is spelt, in upper or else lower case, or nothing if it is blank.
func (a *Accounts) variable(upper string) (name, text string) {
	for _, name := range []string{upper, strings.ToLower(upper)} {
		if text := a.getenv(name); text != "" {
			return name, text
		}
	}
	return "", ""
}

func (a *Accounts) getenv(name string) string {
	if a.Getenv == nil {
		return ""
	}
	text, _ := a.Getenv(name)
	return strings.TrimSpace(text)
}

// String completes "requests go ...". It holds no password.
func (r Route) String() string {
	switch {
	case r.proxy != nil:
		return fmt.Sprintf("to %s through the proxy %s, which %s sets", r.host, proxy.Name(r.proxy), r.variable)
	case r.variable != "":
		return fmt.Sprintf("to %s directly although %s is set, since %s", r.host, r.variable, r.why)
	}
	return "to " + r.host + " directly, as no proxy is set"
}

// explain adds the route to the error of a request, if the environment has a say in it.
func (r Route) explain(err error) error {
	next := r.next
	switch {
	case r.variable == "":
		return err
	case errors.Is(err, proxy.Refusal(http.StatusProxyAuthRequired)):
		next = "check the USER:PASSWORD@ in " + r.variable + ", or add " + r.host + " to " + r.exceptions + ", and restart natron-master"
	case r.proxy != nil:
		next = "if that host is to be reached directly, add " + r.host + " to " + r.exceptions + " and restart natron-master"
	}
	return fmt.Errorf("%w; the request went %s; %s", err, r, next)
}

// refusedBy recognises a proxy's own refusal of a plain HTTP request, which has no tunnel to tell it
// from the provider's. No provider's API answers in HTML.
func (r Route) refusedBy(request *http.Request, response *http.Response) bool {
	return r.proxy != nil && request.URL.Scheme == "http" && (response.StatusCode == http.StatusProxyAuthRequired ||
		response.StatusCode == http.StatusForbidden && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"))
}
