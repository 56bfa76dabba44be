package ec2_test

import (
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/ec2"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakeec2"
	"github.com/natron-fleet/natron/internal/testenv"
)

const withKey = "id: " + fakeec2.KeyID + ", key: " + fakeec2.Key

// TestMain hides the host's own AWS settings, files and metadata service from the SDK.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	// These tests mostly wait, so more of them fit side by side than there are CPUs.
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

func openAt(t *testing.T, endpoint, settings string, variables ...string) *drivertest.Account {
	return drivertest.Open(t, ec2.Kind(), fmt.Sprintf("{endpoint: %q, %s}", endpoint, settings), drivertest.Environment(t, variables...))
}

func wantAccount(t *testing.T, account *drivertest.Account, region string) {
	t.Helper()
	if got, err := account.Driver.(cloud.Vendor).Account(t.Context()); got != fakeec2.Account+"/"+region {
		t.Errorf("the account is %q, want it in %s: %v", got, region, err)
	}
}

func listingError(t *testing.T, account *drivertest.Account) error {
	_, err := account.List(t.Context(), cloud.Full)
	return err
}

func TestWithNoKeyCredentialsComeFromTheChain(t *testing.T) {
	fake := fakeec2.Start(t, fakecloud.Options{})
	drivertest.Says(t, listingError(t, openAt(t, fake.URL, "")), "credential chain", "set id and key")

	file := filepath.Join(t.TempDir(), "credentials")
	testenv.Must(file, os.WriteFile(file, []byte("[fleet]\naws_access_key_id = "+fakeec2.KeyID+"\naws_secret_access_key = "+fakeec2.Key+"\n"), 0o600))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	wantAccount(t, openAt(t, fake.URL, "aws_profile: fleet"), "us-east-1")

	t.Setenv("AWS_ACCESS_KEY_ID", fakeec2.KeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", fakeec2.Key)
	wantAccount(t, openAt(t, fake.URL, "", "AWS_REGION=us-west-2"), "us-west-2")
	wantAccount(t, openAt(t, fake.URL, withKey, "AWS_REGION=us-west-2"), "us-east-1")

	onlyRole := openAt(t, fake.URL, "id: use-instance-role-credentials, key: use-instance-role-credentials")
	drivertest.Says(t, listingError(t, onlyRole), "an EC2 instance with a role", "AWS_EC2_METADATA_DISABLED")
}

func TestRoleIsAssumedOnceAndSignsTheRequests(t *testing.T) {
	t.Parallel()
	fake := fakeec2.Start(t, fakecloud.Options{})
	proxy := httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(fake.URL)))
	proxy.ModifyResponse = func(answer *http.Response) error {
		if signed := answer.Request.Header.Get("Authorization"); strings.Contains(signed, "/ec2/") && !strings.Contains(signed, fakeec2.RoleKeyID) {
			t.Errorf("not signed as the role: %s", signed)
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	openAt(t, front.URL, withKey+", location: eu-west-1, role_arn: '"+fakeec2.Role+"'").Create("web-1", small)
	if sessions := len(sent(fake, "AssumeRole")); sessions != 1 {
		t.Errorf("the role was assumed %d times", sessions)
	}
	drivertest.Says(t, listingError(t, openAt(t, front.URL, withKey+", role_arn: 'arn:aws:iam::1:role/other'")), "assuming the role", "AccessDenied")
}

func TestWrongKeyIsNamedAndNotShown(t *testing.T) {
	t.Parallel()
	fake := fakeec2.Start(t, fakecloud.Options{})
	err := listingError(t, openAt(t, fake.URL, "id: AKIAWRONG, key: "+fakeec2.Key))
	if drivertest.Says(t, err, "AuthFailure", "check id and key"); strings.Contains(fmt.Sprint(err), fakeec2.Key) {
		t.Errorf("the key shows in %v", err)
	}
}

func TestEndpointWithNoSchemeIsHTTPSAndTrustsOnlyAKnownCertificate(t *testing.T) {
	t.Parallel()
	fake := fakeec2.Start(t, fakecloud.Options{})
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(fake.URL))))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	defer front.Close()
	endpoint, bundle := strings.TrimPrefix(front.URL, "https://")+"/services/Cloud", filepath.Join(t.TempDir(), "roots.pem")
	testenv.Must(bundle, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
	wantAccount(t, openAt(t, endpoint, withKey, "AWS_CA_BUNDLE="+bundle), "us-east-1")
	drivertest.Says(t, listingError(t, openAt(t, endpoint, withKey)), "certificate")
}

func TestBadProviderIsRefusedAtItsLine(t *testing.T) {
	t.Parallel()
	for provider, says := range map[string]string{
		"id: a":                           "key is not",
		"key: a":                          "id is not",
		"{id: a, key: b, aws_profile: c}": "aws_profile cannot",
		"location: us-east-1a":            "availability_zone",
		"service_url: https://x.test/":    "must be a domain",
		"endpoint: ftp://x.test":          "must be a URL",
	} {
		_, err := ec2.Kind().Open(drivertest.Settings(t, provider), drivertest.Environment(t))
		drivertest.Says(t, err, "profile:1", says)
	}
}
