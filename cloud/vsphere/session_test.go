package vsphere_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/vsphere"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakevsphere"
	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/internal/testenv"
)

// saltProvider is a provider as Salt's users write it, with no word on certificates.
func saltProvider(fake *fakevsphere.Fake) string {
	host, port, _ := net.SplitHostPort(fake.Host)
	return fmt.Sprintf("url: %s\nport: %s\nprotocol: https\nuser: %s\nvcenter_password: %s\n", host, port, fakevsphere.User, fakevsphere.Password)
}

func TestAnUnverifiedCertificateIsRefused(t *testing.T) {
	fake, _ := start(t)
	env, kind := drivertest.Environment(t), vsphere.Kind()
	open := func(more string) *drivertest.Account { return drivertest.Open(t, kind, saltProvider(fake)+more, env) }
	open("").Refuses(small, "not trusted", "ca_file", "ssl_thumbprint: "+fake.Thumbprint)
	open("verify_ssl: False\nssl_thumbprint: "+strings.Repeat("ab", 32)).Refuses(small, "not the one that ssl_thumbprint names")
	equal(t, "requests that got through", fake.Calls("RetrieveServiceContent")+fake.Calls("Login"), 0)

	if err := os.WriteFile(filepath.Join(env.ConfigDir, "vcenter.pem"), []byte(plaintexttest.Forms()["windows"](fake.CA)), 0o600); err != nil {
		t.Fatal(err)
	}
	for trust, warnings := range map[string]int{"ca_file: vcenter.pem": 0, "ssl_thumbprint: " + strings.ToLower(fake.Thumbprint): 0, "verify_ssl: False": 1} {
		equal(t, "notices with "+trust, len(testenv.Must(open(trust).Plan(small)).GetNotices()), warnings)
	}
	open("").Refuses(small, "not trusted")
}

func TestBadProviderSettingsAreRefusedAtTheirLine(t *testing.T) {
	t.Parallel()
	for setting, words := range map[string]string{
		"url: ''":                            "needs url, user and password",
		"url: 'me:secret@vc'":                "url must be",
		"url: vc, protocol: ftp":             "protocol must be",
		"url: vc, ssl_thumbprint: 'AB:CD'":   "SHA-256",
		"url: vc, ca_file: missing.pem":      "missing.pem",
		"url: vc, ca_file: " + os.DevNull:    "no certificate",
		"url: vc, verify_ssl: now and again": "verify_ssl",
	} {
		_, err := vsphere.Kind().Open(drivertest.Settings(t, "{user: me, vcenter_password: secret, "+setting+"}"), drivertest.Environment(t))
		drivertest.Says(t, err, "profile:1", words)
	}
}

// listSideBySide opens a driver for each of several listings, as operations do.
func listSideBySide(t *testing.T, kind cloud.Kind, provider string, env cloud.Environment, check func(listed int, err error)) {
	var listing sync.WaitGroup
	for range 8 {
		account := drivertest.Open(t, kind, provider, env)
		listing.Go(func() {
			instances, err := account.List(t.Context(), cloud.Full)
			check(len(instances), err)
		})
	}
	listing.Wait()
}

func TestOperationsShareOneLoginAndRenewItOnce(t *testing.T) {
	fake, _ := start(t)
	fake.AddVM("old")
	env, kind := drivertest.Environment(t), vsphere.Kind()
	for logins := 1; logins <= 2; logins++ {
		listSideBySide(t, kind, fake.Provider(), env, func(listed int, err error) { equal(t, "listing", fmt.Sprint(listed, err), "1 <nil>") })
		equal(t, "logins and sessions", fmt.Sprint(fake.Calls("Login"), len(fake.Sessions())), fmt.Sprint(logins, 1))
		fake.EndSessions()
	}
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	fake, _ := start(t)
	provider := strings.Replace(fake.Provider(), fakevsphere.Password, "wrong", 1)
	listSideBySide(t, vsphere.Kind(), provider, drivertest.Environment(t), func(_ int, err error) {
		drivertest.Says(t, err, "refused the login of "+fakevsphere.User)
	})
	equal(t, "logins", fake.Calls("Login"), 1)
}

func TestAReadOutlastsAPassingError(t *testing.T) {
	fake, account := start(t)
	fake.AddVM("old")
	fake.SetHook(once("RetrievePropertiesEx", fakecloud.ServerError))
	equal(t, "listed", len(testenv.Must(account.List(t.Context(), cloud.Full))), 1)
}

func TestAProxyInTheWayIsNamed(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer proxy.Close()
	env := drivertest.Environment(t, "HTTPS_PROXY="+proxy.URL, "NO_PROXY=.example.org")
	env.Accounts.Getenv = env.Getenv
	account := drivertest.Open(t, vsphere.Kind(), "{url: vcenter.invalid, user: me, vcenter_password: secret}", env)
	account.Refuses(small, proxy.Listener.Addr().String(), "HTTPS_PROXY", "NO_PROXY", "vcenter.invalid")
}
