package dashboard

import (
	"context"
	"net/url"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

type minionRow struct {
	ID string `json:"id"`
	Up bool   `json:"up"`
}

type keyRow struct {
	ID          string `json:"id"`
	Fingerprint string `json:"fingerprint"`
	// Command accepts the key.
	Command string `json:"command"`
}

// minions is looked at afresh each time, as no event tells of a lost connection unless presence_events is set.
type minions struct {
	*table[minionRow]
	pending *table[keyRow]
	store   *keys.Store
	master  *client.Client
	viewer  *viewer
}

func newMinions(store *keys.Store, master *client.Client, who *viewer) *minions {
	return &minions{table: newTable[minionRow](0), pending: newTable[keyRow](0), store: store, master: master, viewer: who}
}

func everyID(string) bool { return true }

func (m *minions) refresh(ctx context.Context) error {
	rows := make(map[string]*minionRow, len(m.rows))
	if m.viewer.Keys {
		for _, key := range m.store.Matching(everyID) {
			rows[key.GetId()] = &minionRow{ID: key.GetId()}
		}
		m.pending.replace(m.pendingKeys())
	}
	if m.viewer.Presence {
		connected, err := m.master.Presence(ctx)
		if err != nil {
			return err
		}
		for _, id := range connected {
			rows[id] = &minionRow{ID: id, Up: true}
		}
	}
	m.replace(rows)
	return nil
}

func (m *minions) pendingKeys() map[string]*keyRow {
	rows := map[string]*keyRow{}
	for _, key := range m.store.Unaccepted(everyID) {
		if id := key.GetId(); key.GetState() == pb.KeyState_KEY_STATE_PENDING {
			rows[id] = &keyRow{ID: id, Fingerprint: bus.FingerprintOf(key.GetPublicKey()).String(), Command: "natron key -a " + shellescape.Quote(id)}
		}
	}
	return rows
}

type grainsAnswer struct {
	Assigned string `json:"assigned,omitempty"`
	Reported string `json:"reported,omitempty"`
}

func (d *Dashboard) grains(_ context.Context, _ session.Caller, query url.Values) (grainsAnswer, error) {
	assigned, reported, accepted := d.Grains(query.Get("id"))
	if !accepted {
		return grainsAnswer{}, streams.ErrNotStored
	}
	text := func(grains *value.Map) string {
		if grains.Len() == 0 {
			return ""
		}
		return readable(value.SortKeys(grains), longestResult)
	}
	return grainsAnswer{text(assigned), text(reported)}, nil
}
