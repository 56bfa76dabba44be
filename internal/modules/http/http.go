// Package http makes HTTP requests for templates and operators.
package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("http.query", "Makes an HTTP request, and returns its body or else its error.", run),
	}}
}

type query struct {
	URL        string            `salt:"url"`
	Method     string            `salt:"method"`
	Params     *value.Map        `salt:"params"`
	Data       value.Value       `salt:"data"`
	Headers    map[string]string `salt:"header_dict"`
	HeaderList []string          `salt:"header_list"`
	Username   string            `salt:"username"`
	Password   string            `salt:"password"`
	Verify     *bool             `salt:"verify_ssl"`
	CABundle   string            `salt:"ca_bundle"`
	Timeout    time.Duration     `salt:"timeout"`
	Backend    string            `salt:"backend"` // which Python library to use

	Decode      bool   `salt:"decode"`
	DecodeType  string `salt:"decode_type"`
	WantStatus  bool   `salt:"status"`
	WantHeaders bool   `salt:"headers"`
	WantText    bool   `salt:"text"`
	RaiseError  *bool  `salt:"raise_error"`
}

// run reports a failed request in its result, as Salt does, since templates test for the key error.
func run(ctx context.Context, host *execution.Host, q query) (value.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(q.Timeout, 2*time.Minute))
	defer cancel()
	request, err := q.request(ctx)
	if err != nil {
		return nil, err
	}
	client, err := q.client(host)
	if err != nil {
		return nil, err
	}
	result := value.NewMap()
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		result.Set("error", value.String(failed.Err.Error())) // without the URL, which may hold a token
		return result, nil
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices && *cmp.Or(q.RaiseError, new(true)) {
		result.Set("status", value.Int(response.StatusCode))
		result.Set("error", value.String(fmt.Sprintf("HTTP %d: %s", response.StatusCode, http.StatusText(response.StatusCode))))
		return result, nil
	}
	return result, q.describe(response, result)
}

func encodeForm(fields *value.Map) string {
	var pairs []string
	for _, field := range fields.View() {
		pairs = append(pairs, url.QueryEscape(field.KeyText())+"="+url.QueryEscape(value.Text(field.Value)))
	}
	return strings.Join(pairs, "&")
}

func (q query) request(ctx context.Context) (*http.Request, error) {
	var body string
	if fields, ok := q.Data.(*value.Map); ok {
		body = encodeForm(fields)
	} else if q.Data != nil {
		body = value.Text(q.Data)
	}
	request, err := http.NewRequestWithContext(ctx, strings.ToUpper(q.Method), q.URL, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL or the method is not valid")
	}
	if q.Params.Len() > 0 {
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+encodeForm(q.Params), "&")
	}
	if request.Method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for name, text := range q.Headers {
		request.Header.Set(name, text)
	}
	for _, line := range q.HeaderList {
		name, text, _ := strings.Cut(line, ":")
		request.Header.Set(strings.TrimSpace(name), strings.TrimSpace(text))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if q.Username != "" {
		request.SetBasicAuth(q.Username, q.Password)
	}
	return request, nil
}

func (q query) client(host *execution.Host) (*http.Client, error) {
	if proxy, ok := host.Options.Get("proxy_host"); ok && value.Truthy(proxy) {
		return nil, errors.New("proxy_host does not apply here; set HTTPS_PROXY and HTTP_PROXY for the minion instead")
	}
	security := &tls.Config{InsecureSkipVerify: !*cmp.Or(q.Verify, new(true))}
	if q.CABundle != "" {
		bundle, err := plaintext.ReadFile(q.CABundle)
		if err != nil {
			return nil, err
		}
		if security.RootCAs = x509.NewCertPool(); !security.RootCAs.AppendCertsFromPEM([]byte(bundle)) {
			return nil, fmt.Errorf("%s holds no certificate", q.CABundle)
		}
	}
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, DisableKeepAlives: true}}, nil
}

func (q query) describe(response *http.Response, result *value.Map) error {
	body, err := source.ReadText(source.Redact(q.URL), response.Body)
	if err != nil {
		return err
	}
	result.Set("body", value.String(body))
	if q.WantStatus {
		result.Set("status", value.Int(response.StatusCode))
	}
	if q.WantHeaders {
		headers := result.Branch("headers")
		for _, name := range slices.Sorted(maps.Keys(response.Header)) {
			headers.Set(name, value.String(strings.Join(response.Header[name], ",")))
		}
	}
	format := cmp.Or(q.DecodeType, "auto")
	if format == "auto" {
		format = cmp.Or(response.Header.Get("Content-Type"), "json")
	}
	var data value.Value
	switch {
	case !q.Decode:
	case strings.Contains(format, "json"):
		data, err = value.ParseJSON([]byte(body))
	case strings.Contains(format, "yaml"):
		data, err = value.ParseYAML("the response", []byte(body))
	case strings.Contains(format, "xml"):
		err = errors.New("decoding XML is not supported; leave out decode and read body")
	default:
		q.WantText = true
	}
	if data != nil {
		result.Set("dict", data)
	}
	if q.WantText {
		result.Set("text", value.String(body))
	}
	return err
}
