// Package proxy reads the address of an HTTP proxy, and opens tunnels through one.
//
// No error and no name that it returns holds the proxy's user or password.
package proxy

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Parse reads [SCHEME://][USER:PASSWORD@]HOST[:PORT]. The scheme is http when left out.
func Parse(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	// A slash, ? or # in a password would make its start pass for the host.
	parsed, err := url.Parse(text)
	if err == nil && parsed.Hostname() != "" && strings.Trim(parsed.Path, "/") == "" && !strings.ContainsAny(text, "?#") {
		if _, err := strconv.ParseUint(cmp.Or(parsed.Port(), "80"), 10, 16); err == nil {
			return parsed, nil
		}
	}
	return nil, errors.New("it is not of the form http://[USER:PASSWORD@]HOST:PORT; write special characters in a password as %XX")
}

// Name is how messages refer to a proxy.
func Name(proxy *url.URL) string { return proxy.Scheme + "://" + proxy.Host }

// Address is the HOST:PORT of a proxy whose scheme is http.
func Address(proxy *url.URL) string {
	return net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80"))
}

// Refusal is the status with which a proxy declined a request.
type Refusal int

func (r Refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the proxy answered %d %s", int(r), http.StatusText(int(r))))
}

// maxAnswer bounds the header with which a proxy answers.
const maxAnswer = 64 << 10

// Tunnel asks the proxy at the other end of conn for a connection to HOST:PORT. It closes conn on failure.
func Tunnel(ctx context.Context, conn net.Conn, proxy *url.URL, address string) (net.Conn, error) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	tunnel, err := connect(conn, proxy.User, address)
	if !stop() {
		return nil, fmt.Errorf("the proxy did not answer: %w", ctx.Err())
	}
	if err != nil {
		conn.Close()
	}
	return tunnel, err
}

func connect(conn net.Conn, user *url.Userinfo, address string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	answer := bufio.NewReader(io.LimitReader(conn, maxAnswer))
	response, err := http.ReadResponse(answer, request) //nolint:bodyclose // What follows the header is the tunnel.
	if err != nil {
		return nil, fmt.Errorf("it does not answer as an HTTP proxy: %.100s", err.Error())
	}
	if response.StatusCode/100 != 2 {
		return nil, Refusal(response.StatusCode)
	}
	// A server that speaks first may have its greeting arrive together with the proxy's answer.
	return &tunnel{conn, io.MultiReader(io.LimitReader(answer, int64(answer.Buffered())), conn)}, nil
}

type tunnel struct {
	net.Conn
	reader io.Reader
}

func (t *tunnel) Read(p []byte) (int, error) { return t.reader.Read(p) }
