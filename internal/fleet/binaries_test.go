package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
)

func TestAThousandMinionsDownloadInTurnsAndOneThatFallsSilentLosesIts(t *testing.T) {
	d, now := newDownloads(), time.Now()
	admitted := func() (minions []bus.Minion) {
		for i := range 1000 {
			if minion := (bus.Minion{ID: fmt.Sprint(i)}); d.takeTurn(minion, now) {
				minions = append(minions, minion)
			}
		}
		return minions
	}
	first, late := admitted(), bus.Minion{ID: "late"}
	if len(first) != downloadsAtOnce || len(admitted()) != downloadsAtOnce || d.takeTurn(late, now) {
		t.Fatalf("%d had a turn", len(first))
	}
	if d.endTurn(first[0]); !d.takeTurn(late, now) || d.takeTurn(first[0], now) {
		t.Error("a turn that ended was not passed on")
	}
	if !d.takeTurn(first[0], now.Add(2*downloadSilence)) {
		t.Error("silent minions kept their turns")
	}
}
