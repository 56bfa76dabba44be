package diagnosis_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/natron-fleet/natron/internal/diagnosis"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

// serving returns the address of a server that sends a greeting and then does something more.
func serving(t *testing.T, greeting string, then func(net.Conn)) string {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, greeting)
			then(conn)
		}
	}()
	return listener.Addr().String()
}

func TestProbeTellsTheMasterFromWhatElseMayAnswer(t *testing.T) {
	master, other := mastertest.Start(t, nil), mastertest.Start(t, nil)
	inspector := httptest.NewTLSServer(nil)
	defer inspector.Close()
	const info, year = "INFO {\"tls_required\":true}\r\n", 365 * 24 * time.Hour
	hangUp := func(net.Conn) {}
	for _, c := range []struct {
		address string
		clock   time.Duration
		cause   diagnosis.Cause
		lasting bool
		says    string
	}{
		{master.Address(), 0, diagnosis.None, false, "the master answers"},
		{master.Address(), -50 * year, diagnosis.None, false, "the master answers"},
		{master.Address(), 5 * year, diagnosis.Clock, false, "clock says"},
		{other.Address(), 0, diagnosis.TLS, true, "another Natron master"},
		{other.Address(), 5 * year, diagnosis.TLS, true, "another Natron master"},
		{serving(t, info, func(c net.Conn) { _ = tls.Server(c, inspector.TLS).Handshake() }), 0, diagnosis.TLS, true, `"O=Acme Co", and not from the pinned CA: something intercepts`},
		{serving(t, info, hangUp), 0, diagnosis.TLS, false, "handshake fails"},
		{serving(t, "INFO {}\r\n", hangUp), 0, diagnosis.Stranger, true, "without TLS"},
		{serving(t, "220 mail\r\n", hangUp), 0, diagnosis.Stranger, true, "220 mail"},
		{serving(t, "", hangUp), 0, diagnosis.Silent, false, "no master's greeting"},
		{serving(t, "INF", hangUp), 0, diagnosis.Silent, false, "no master's greeting"},
	} {
		prober := diagnosis.Prober{Dial: new(net.Dialer).DialContext, CA: master.Worker.Master.CA, Patience: time.Minute, Now: func() time.Time { return time.Now().Add(c.clock) }}
		if got := prober.Probe(t.Context(), c.address); got.Cause != c.cause || got.Lasting != c.lasting || !strings.Contains(got.Text, c.says) {
			t.Errorf("want %s, %q; got %#v", c.cause, c.says, got)
		}
	}
}

func TestServerThatWaitsForItsClientIsSilent(t *testing.T) {
	conn, _ := net.Pipe()
	prober := diagnosis.Prober{Dial: func(context.Context, string, string) (net.Conn, error) { return conn, nil }, Patience: time.Millisecond}
	if got := prober.Probe(t.Context(), "web:4222"); got.Cause != diagnosis.Silent || got.Lasting {
		t.Errorf("%#v", got)
	}
}

func TestOneMasterInReachOrOneFaultThatMayPassLeavesHope(t *testing.T) {
	good, passing, lasting := diagnosis.Finding{}, diagnosis.Finding{Cause: diagnosis.Port}, diagnosis.Finding{Cause: diagnosis.TLS, Lasting: true}
	for i, c := range []struct {
		masters  []diagnosis.Finding
		faults   int
		hopeless bool
	}{{[]diagnosis.Finding{lasting, good}, 0, false}, {[]diagnosis.Finding{lasting, passing}, 2, false}, {[]diagnosis.Finding{lasting, lasting}, 2, true}} {
		if report := (diagnosis.Report{Masters: c.masters}); len(report.Faults()) != c.faults || report.Hopeless() != c.hopeless {
			t.Errorf("case %d: %v, %v", i, report.Faults(), report.Hopeless())
		}
	}
}

func FuzzAHostsReportIsShortAndPrintable(f *testing.F) {
	f.Add("\x1b[2J\r\nweb1: created")
	f.Add(strings.Repeat("long ", 10_000))
	f.Fuzz(func(t *testing.T, text string) {
		finding := diagnosis.Finding{Cause: diagnosis.Cause("x" + text), Text: text, Next: text}
		report := testenv.Must(diagnosis.Parse(string(testenv.Must(json.Marshal(diagnosis.Report{Minion: finding, Masters: []diagnosis.Finding{finding}})))))
		for _, fault := range report.Faults() {
			if line := fault.String(); len(line) > 8<<10 || strings.ContainsFunc(line, unicode.IsControl) {
				t.Errorf("%q", line)
			}
		}
	})
}
