package local

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEtcTakesOnlyWhatIsListedAndPublic(t *testing.T) {
	root := resolve(t.TempDir())
	for _, file := range []struct {
		name, text string
		mode       os.FileMode
	}{
		{"ssl/certs/ca.pem", "public-certificate", 0o644},
		{"apt/sources.list.d/debian.sources", "URIs: http://public-mirror.example/", 0o644},
		{"passwd", "root:secret:0:0::/root:/bin/zsh\ndaemon:secret:1:1:public-account:/:/bin/false\nsecret:x:1000:1000::/:/bin/sh\n", 0o644},
		{"group", "sudo:secret:27:secret\n", 0o644},
		{"shadow", "root:secret:::::::\n", 0o644},
		{"app.conf", "secret", 0o644},
		{"pam.d/for-root-only", "secret", 0o640},
		{"pam.d/closed/readable", "secret", 0o644},
		{"pam.d/natron/master", "secret", 0o644},
		{"ssl/certs/site.pem", "-----BEGIN EC PRIVATE KEY-----\nsecret", 0o644},
		{"apt/sources.list", "deb https://user:secret@mirror.example/ stable main", 0o644},
		{"apt/sources.list.d/vendor.list", "deb https://vendor.example/secret/ stable main", 0o644},
	} {
		path := filepath.Join(root, file.name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(file.text), 0o600), os.Chmod(path, file.mode)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(
		os.Chmod(root+"/ssl/certs", 0o755), os.Chmod(root+"/pam.d", 0o755), os.Chmod(root+"/pam.d/closed", 0o700),
		os.Symlink(root+"/app.conf", root+"/services"), os.Symlink("pam.d/natron/master", root+"/hosts"),
	); err != nil {
		t.Fatal(err)
	}

	var all string
	for _, entry := range (hostEtc{root: root, secretFolders: []string{root + "/pam.d/natron"}}).entries("web1", true) {
		if all += string(entry.Data); strings.Contains(string(entry.Data), "secret") {
			t.Errorf("%s holds %q", entry.Path, entry.Data)
		}
	}
	for _, want := range []string{"public-certificate", "public-mirror", "public-account"} {
		if !strings.Contains(all, want) {
			t.Errorf("%s is missing", want)
		}
	}
}
