package master_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

// certificateFor shakes hands as a stock client that has dialled a name would.
func certificateFor(m *mastertest.Master, name string) (*x509.Certificate, error) {
	conn := testenv.Must(net.DialTimeout("tcp", m.Address(), time.Minute))
	defer conn.Close()
	testenv.Must(0, conn.SetDeadline(time.Now().Add(time.Minute)))
	testenv.Must(bufio.NewReader(conn).ReadString('\n'))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(m.Worker.Master.CA)
	secure := tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: name})
	if err := secure.Handshake(); err != nil {
		return nil, err
	}
	return secure.ConnectionState().PeerCertificates[0], nil
}

func TestCertificateIsNewAtEachStartAndFollowsAdvertise(t *testing.T) {
	t.Parallel()
	dir, earlier := t.TempDir(), "never.example.net"
	for advertise, name := range map[string]string{
		"one.example.net": "one.example.net", "Two.Example.net:443": "two.example.net", "three.example.net.": "three.example.net",
		"192.0.2.1": "192.0.2.1", "[2001:db8::1]:4222": "2001:db8::1", "fe80::1%eth0": "fe80::1",
	} {
		testenv.Must(0, mastertest.WriteFiles(dir, map[string]string{"master": fmt.Sprintf("advertise: '%s'", advertise)}))
		m := mastertest.Resume(t, dir)
		if leaf, err := certificateFor(m, name); err != nil || time.Until(leaf.NotAfter) < 364*24*time.Hour {
			t.Errorf("%s: %v", advertise, err)
		}
		_, err := certificateFor(m, earlier)
		testenv.WantText(t, fmt.Sprint(err), "certificate is valid for")
		m.Close()
		earlier = name
	}
}

func TestMasterSaysWhenItsNodesDoNotFollowAdvertise(t *testing.T) {
	t.Parallel()
	cluster := mastertest.StartCluster(t, "")
	for advertise, warnings := range map[string]int{"127.0.0.1": 0, "bus.example.net": 1} {
		core, logged := observer.New(zap.WarnLevel)
		config := configIn(cluster.Folder(map[string]string{"master": "advertise: " + advertise}))
		config.Log = zap.New(core)
		testenv.Must(master.Start(t.Context(), config)).Stop()
		if logged.FilterMessageSnippet("bus-config").Len() != warnings {
			t.Errorf("%s: %v", advertise, logged.All())
		}
	}
}
