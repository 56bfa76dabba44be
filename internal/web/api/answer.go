package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/munnerz/goautoneg"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func returned(results ...value.Value) *value.Map {
	return value.MapOf(value.Pair("return", value.NewList(results...)))
}

// answer writes JSON, or YAML if the client prefers that. It returns no error, since none could be sent.
func (x *exchange) answer(status int, document value.Value) error {
	var text []byte
	media := goautoneg.Negotiate(x.Request.Header.Get("Accept"), []string{jsonType, yamlType})
	if media == yamlType {
		text = value.EncodeYAML(document)
	} else {
		media, text = jsonType, append(value.EncodeJSON(document, -1), '\n')
	}
	x.Header().Set("Content-Type", media)
	x.WriteHeader(status)
	_, _ = x.Write(text)
	return nil
}

// refusal is an error with its HTTP status.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func statusOf(err error) int {
	if own, ok := errors.AsType[*refusal](err); ok {
		return own.status
	}
	switch code := rpc.CodeOf(err); {
	case errors.Is(err, session.ErrBadToken), errors.Is(err, keys.ErrWrongSecret), code == pb.ErrorCode_ERROR_CODE_NO_CREDENTIAL:
		return http.StatusUnauthorized
	case code == pb.ErrorCode_ERROR_CODE_DENIED:
		return http.StatusForbidden
	case rpc.IsRefusal(err):
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

func (x *exchange) fail(err error) {
	status := statusOf(err)
	switch status {
	case http.StatusUnauthorized:
		// A challenge for Basic would make a browser keep the password, and send it for other sites' pages.
		x.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		x.Header().Set("Retry-After", "1")
	}
	_ = x.answer(status, value.MapOf(value.Pair("status", value.Int(status)), value.Pair("return", value.String(err.Error()))))
}
