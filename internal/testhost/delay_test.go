package testhost_test

import (
	"net"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// A relay could not delay the handshake. A busy machine only adds to the time, so this cannot fail there.
func TestADelayedLinkHoldsBackEvenTCPsHandshake(t *testing.T) {
	t.Parallel()
	const roundTrip = 200 * time.Millisecond
	host := testhost.Start(t, testhost.Options{Kind: testhost.Busybox})
	host.Delay(t, roundTrip)
	began := time.Now()
	defer testenv.Must(net.DialTimeout("tcp", net.JoinHostPort(host.Addr, "22"), time.Minute)).Close()
	if took := time.Since(began); took < roundTrip {
		t.Errorf("connected in %v", took)
	}
}
