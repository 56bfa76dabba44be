package source_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

func TestSourcesAreFoundAndVerified(t *testing.T) {
	right, wrong := digest.OfBytes([]byte("payload")).Hex, digest.OfBytes(nil).Hex
	md5, _ := digest.Of("md5", strings.NewReader("payload"))
	pages := map[string]string{
		"/app.tgz": "payload", "/gnu": "\ufeff" + wrong + "  app.tgz.sig\r\n" + right + " *./dist/app.tgz\r\n",
		"/bsd": "SHA256 (other) = " + wrong + "\nSHA256 (app.tgz) = " + right, "/bare": md5.Hex, "/others": wrong + " a\n" + right + " b\n",
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, ok := pages[r.URL.Path]; ok {
			_, _ = w.Write([]byte(page))
		} else {
			http.NotFound(w, r)
		}
	})
	plain, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	defer plain.Close()
	defer secure.Close()
	local := executiontest.Tree(t, map[string]string{"file": "payload"})
	fill := strings.NewReplacer("WEB", plain.URL, "TLS", secure.URL, "LOGIN", strings.Replace(plain.URL, "//", "//me:hunter2@", 1), "RIGHT", right, "WRONG", wrong, "LOCAL", local)
	for arguments, wantError := range map[string]string{
		`{source: "salt://a/file"}`: "",
		`{source: ["salt://none", "WEB/none", "file://LOCAL/file"], skip_verify: true}`: "",
		`{source: [{"WEB/app.tgz": RIGHT}]}`:                                            "",
		`{source: "WEB/app.tgz", source_hash: "WEB/gnu"}`:                               "",
		`{source: "WEB/app.tgz?v=1", source_hash: "WEB/bsd"}`:                           "",
		`{source: "WEB/app.tgz", source_hash: "WEB/bare"}`:                              "",
		`{source: "WEB/app.tgz", source_hash: "WEB/others", source_hash_name: b}`:       "",
		`{source: "TLS/app.tgz", source_hash: sha256=RIGHT, verify_ssl: false}`:         "",
		`{source: "TLS/app.tgz", source_hash: sha256=RIGHT}`:                            "certificate",
		`{source: "WEB/app.tgz", source_hash: "WEB/others"}`:                            "set source_hash_name",
		`{source: "LOGIN/app.tgz?token=hunter2"}`:                                       "set source_hash",
		`{source: "LOGIN/app.tgz?token=hunter2", source_hash: WRONG}`:                   "does not match source_hash",
		`{source: "LOGIN/none?token=hunter2", skip_verify: true}`:                       "404",
		`{source: "LOCAL/file", source_hash: WRONG}`:                                    "does not match source_hash",
		`{source: "salt://a/file", source_hash: md5=RIGHT}`:                             "must be a whole hash",
		`{source: "salt://a/file?saltenv=dev"}`:                                         "not found in saltenv 'dev'",
		`{source: "salt://a"}`:                                                          "not found",
		`{source: "s3://me:hunter2@bucket/key"}`:                                        "not supported",
	} {
		var spec source.Spec
		if err := value.Decode(executiontest.Map(t, fill.Replace(arguments)), &spec); err != nil {
			t.Fatal(err)
		}
		text, err := spec.Text(t.Context(), executiontest.New(t, executiontest.Options{Files: map[string]string{"a/file": "payload"}}))
		if wantError == "" && (err != nil || text != "payload") ||
			wantError != "" && (err == nil || !strings.Contains(err.Error(), wantError) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %q, %v", arguments, text, err)
		}
	}
}

func TestADownloadWithAHashHappensOnceAndOnlyWhenNeeded(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = w.Write([]byte("payload"))
	}))
	defer server.Close()
	host := executiontest.New(t, executiontest.Options{})
	spec := source.Spec{Source: value.String(server.URL), Hash: digest.OfBytes([]byte("payload")).String()}
	found, err := spec.Find(t.Context(), host)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := found.Digest(t.Context()); err != nil || requests.Load() != 0 {
		t.Errorf("the hash took %d requests: %v", requests.Load(), err)
	}
	for range 2 {
		if _, err := spec.Path(t.Context(), host); err != nil || requests.Load() != 1 {
			t.Errorf("%d requests: %v", requests.Load(), err)
		}
	}
}
