package cloudfiles_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/doctor"
	"github.com/natron-fleet/natron/internal/doctor/cloudfiles"
	"github.com/natron-fleet/natron/internal/doctor/doctortest"
	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

const noTrees = "-- master --\nfile_roots: {}\npillar_roots: {}\n"

func examine(t *testing.T, dir string) *doctor.Exam {
	exam := testenv.Must(doctor.Examine(t.Context(), dir))
	var maps []*pb.MapFile
	for _, path := range testenv.Must(filepath.Glob(dir + "/*.map")) {
		maps = append(maps, testenv.Must(client.ReadMap(path)))
	}
	cloudfiles.Check(exam, maps)
	return exam
}

func TestProvidersProfilesAndMapsAreCheckedWithoutAMaster(t *testing.T) {
	t.Parallel()
	dir, marks := doctortest.Unpack(t, noTrees+`-- cloud --
vault: {driver: vault}
script: bootstrap-salt << ok deploy-file installs Salt
-- cloud.providers --
ocean:
  driver: digital_ocean
  personal_access_token: sdb://vault/token << error unsupported-setting only env
  ssh_usernme: root << error setting did you mean
  ssh_prot: 22 << error setting did you mean
azure: << warning driver azurearm
  driver: azurearm
metal:
  driver: saltify
  key_filename: keys/none << error ssh-key does not exist
-- cloud.profiles --
common:
  minion:
    master: localhost << warning address loopback
    beacons: {load: []} << warning unsupported-setting
web:
  extends: common
  provider: metal
  make_master: True << error unsupported-setting
  start_action: zfs.list << error function
  script: mine << error deploy-file no such file
  userdata_file: none.yaml << error deploy-file
  file_map:
    cloud: /etc/x
    absent: /etc/y << error deploy-file
orphan:
  extends: wbe << error profile did you mean "web"
windows: << error driver azurearm
  provider: azure
scripted:
  provider: metal
  script: broken
copied:
  provider: metal
  script: copy.sh << warning deploy-file installs Salt
-- cloud.profiles.d/broken.conf --
other: [ << error syntax
-- cloud.deploy.d/broken.sh --
echo {{ vm.name | }} << error syntax
-- cloud.deploy.d/copy.sh --
sh bootstrap-salt.sh
-- good.map --
web:
{% for i in range(3) %}
  - web{{ i }}:
      ssh_hots: 192.0.2.1 << error setting did you mean
{% endfor %}
-- bad.map --
nothing: [a] << error map no profile
`, nil)
	doctortest.Compare(t, examine(t, dir), marks)
}

func TestKeysAreJudgedAsADeployJudgesThem(t *testing.T) {
	t.Parallel()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	plain := string(pem.EncodeToMemory(testenv.Must(ssh.MarshalPrivateKey(key, ""))))
	for name, text := range map[string]string{
		"openssh":       plain,
		"windows":       "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"utf-16":        plaintexttest.Forms()["utf-16le"](plain),
		"pkcs8":         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testenv.Must(x509.MarshalPKCS8PrivateKey(key))})),
		"encrypted":     string(pem.EncodeToMemory(testenv.Must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("x"))))),
		"encrypted pem": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"}, Bytes: []byte("x")})),
		"public":        string(ssh.MarshalAuthorizedKey(testenv.Must(ssh.NewPublicKey(key.Public())))),
		"public pem":    string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: []byte("x")})),
	} {
		dir, _ := doctortest.Unpack(t, noTrees+"-- cloud.providers --\nmetal: {driver: saltify, private_key: key}\n", nil)
		if err := os.WriteFile(dir+"/key", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, want := "", ""
		for _, f := range examine(t, dir).Findings() {
			got += f.Message
		}
		if _, err := deploy.LoadKey("key_filename", dir+"/key"); err != nil {
			want = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, and a deploy says %q", name, got, want)
		}
	}
}
