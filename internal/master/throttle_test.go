package master_test

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestOperatorGetsInWhileAFleetUsesUpTheHandshakes(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	credential := testenv.Must(bus.ReadCredential(filepath.Join(m.Settings.DataDir(), bus.LocalCredentialFile)))
	for range 3 {
		for range 700 {
			conn := testenv.Must(net.Dial("tcp", m.Address()))
			testenv.Must(conn.Read(make([]byte, 1)))
			conn.Close()
		}
		operator, err := client.Connect(credential)
		if err != nil {
			t.Fatal(err)
		}
		operator.Close()
	}
}
