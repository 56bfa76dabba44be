package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/diskcache"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// stallLimit ends a download that makes no progress. One that does may take any time.
const stallLimit = time.Minute

var errStalled = errors.New("the server sent nothing for a minute")

func isDownload(address string) bool {
	return strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://")
}

func (f *File) download(ctx context.Context) error {
	cache := diskcache.New(f.host.DataDir, diskcache.DefaultLimit)
	if path, ok := cache.Get(f.digest); ok {
		f.local = path
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	defer stall.Stop()
	response, err := f.get(ctx)
	if err != nil {
		return f.explain(err)
	}
	defer response.Body.Close()
	if code := response.StatusCode; code == http.StatusNotFound || code == http.StatusGone {
		return &Missing{Message: fmt.Sprintf("Source file %s not found: HTTP %d", Redact(f.URL), code)}
	} else if code != http.StatusOK {
		return f.explain(fmt.Errorf("HTTP %d %s", code, http.StatusText(code)))
	}
	cache.MakeRoom(max(response.ContentLength, 0))
	path, got, err := cache.Put(f.digest, func(file *os.File) error {
		_, err := io.Copy(io.MultiWriter(file, progress{stall}), response.Body)
		return err
	})
	if err != nil {
		return f.explain(err)
	}
	f.local, f.digest = path, got
	return nil
}

type progress struct{ stall *time.Timer }

func (p progress) Write(data []byte) (int, error) {
	p.stall.Reset(stallLimit)
	return len(data), nil
}

func (f *File) get(ctx context.Context) (*http.Response, error) {
	proxy, err := proxyOf(f.host)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.URL, nil)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	// Compression is off, or a .tar.gz served with Content-Encoding would arrive unpacked.
	client := http.Client{Transport: &http.Transport{
		Proxy: proxy, DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: f.insecure},
	}}
	return client.Do(request)
}

func proxyOf(host *execution.Host) (func(*http.Request) (*url.URL, error), error) {
	var settings struct {
		Host     string   `salt:"proxy_host"`
		Port     string   `salt:"proxy_port"`
		User     string   `salt:"proxy_username"`
		Password string   `salt:"proxy_password"`
		Direct   []string `salt:"no_proxy"`
	}
	if err := value.Decode(host.Options, &settings); err != nil || settings.Host == "" {
		return http.ProxyFromEnvironment, err
	}
	proxy := &url.URL{Scheme: "http", Host: net.JoinHostPort(settings.Host, cmp.Or(settings.Port, "80"))}
	if settings.User != "" {
		proxy.User = url.UserPassword(settings.User, settings.Password)
	}
	return func(request *http.Request) (*url.URL, error) {
		for _, name := range settings.Direct {
			if name == request.URL.Hostname() {
				return nil, nil
			}
		}
		return proxy, nil
	}, nil
}

func (f *File) explain(err error) error {
	if mismatch, ok := errors.AsType[*digest.Mismatch](err); ok {
		return f.wrongHash(mismatch)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("cannot download %s: %w", Redact(f.URL), err)
}
