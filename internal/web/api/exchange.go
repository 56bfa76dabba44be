package api

import (
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"

	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/value"
)

const (
	// maxBody has room for a map of machines.
	maxBody = 16 << 20
	// maxAnonymousBody is all that is read before a credential has been seen.
	maxAnonymousBody = 256 << 10
	maxCommands      = 1000

	jsonType = "application/json"
	yamlType = "application/x-yaml"
	formType = "application/x-www-form-urlencoded"
)

// exchange is a request and its answer.
type exchange struct {
	http.ResponseWriter
	Request *http.Request
	// caller is who the headers, the cookie or the query name. It is empty if they name nobody.
	caller session.Caller
	// commands is the body, once it has been read.
	commands []command
}

// command is what Salt calls a lowstate, with who sent it.
type command struct {
	*value.Map
	caller session.Caller
	// fromForm means that every value is still text.
	fromForm bool
}

func (x *exchange) anonymous() bool { return x.caller.Principal == "" }

func (x *exchange) mediaType() string {
	media, _, _ := mime.ParseMediaType(x.Request.Header.Get("Content-Type"))
	return media
}

func (x *exchange) readBody(limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(x.ResponseWriter, x.Request.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is over this request's limit of %d KiB", limit>>10)
	} else if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body did not arrive: %v", err)
	}
	return body, nil
}

// parse reads a body by its Content-Type. Plain text that is not JSON stays text.
func (x *exchange) parse(body []byte) (parsed value.Value, err error) {
	switch media := x.mediaType(); {
	case len(body) == 0:
		return value.NewMap(), nil
	case media == jsonType:
		parsed, err = value.ParseJSON(body)
	case media == formType:
		parsed, err = parseForm(string(body))
	case media == "text/plain":
		if document, err := value.ParseJSON(body); err == nil {
			return document, nil
		}
		return value.String(body), nil
	case !slices.Contains([]string{yamlType, "application/yaml", "text/yaml"}, media):
		return nil, refuse(http.StatusUnsupportedMediaType, "give the body a Content-Type of %s, %s or %s", jsonType, formType, yamlType)
	case x.anonymous():
		// A few lines of aliases can stand for a million values.
		return nil, refuse(http.StatusUnsupportedMediaType, "YAML is read only with a credential in the headers: send JSON or a form")
	default:
		parsed, err = value.ParseYAML("body", body)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not %s: %v", x.mediaType(), err)
	}
	return parsed, nil
}

// parseForm makes a list of a field that is repeated.
func parseForm(text string) (value.Value, error) {
	fields, err := url.ParseQuery(text)
	form := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if values := fields[name]; len(values) == 1 {
			form.Set(name, value.String(values[0]))
		} else {
			form.Set(name, value.Strings(values))
		}
	}
	return form, err
}

// readCommands returns the body's one mapping, or its list of them. There is at least one.
func (x *exchange) readCommands() ([]command, error) {
	if x.commands != nil {
		return x.commands, nil
	}
	limit := int64(maxBody)
	if x.anonymous() {
		limit = maxAnonymousBody
	}
	body, err := x.readBody(limit)
	if err != nil {
		return nil, err
	}
	parsed, err := x.parse(body)
	if err != nil {
		return nil, err
	}
	items := value.Entry{Value: parsed}.Items()
	if len(items) == 0 || len(items) > maxCommands {
		return nil, refuse(http.StatusBadRequest, "the body must hold 1 to %d commands", maxCommands)
	}
	for _, item := range items {
		fields, ok := item.Value.(*value.Map)
		if !ok {
			return nil, refuse(http.StatusBadRequest, "the body must be a mapping, or a list of them")
		}
		x.commands = append(x.commands, command{Map: fields, caller: x.caller, fromForm: x.mediaType() == formType})
	}
	return x.commands, nil
}
