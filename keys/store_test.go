package keys_test

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

func TestKeyThatWasAmendedSinceItWasReadIsStillDeleted(t *testing.T) {
	m := mastertest.Start(t, nil)
	secrets := testenv.Must(keys.LoadSecrets(m.Settings.DataDir() + "/secrets"))
	options := testenv.Must(bus.Identity{Key: secrets.MasterKey(bus.AccountCore), CA: secrets.CA.PEM(), Inbox: "_INBOX"}.Options())
	conn := testenv.Must(nats.Connect("tls://"+m.Address(), options...))
	defer conn.Close()
	store := testenv.Must(keys.OpenStore(t.Context(), testenv.Must(streams.OpenBucket(t.Context(), testenv.Must(streams.Open(conn)), streams.KeysBucket))))
	testenv.Must(store.Accept(t.Context(), mastertest.NewMinion("web1").Key))
	read := store.Get("web1")
	testenv.Must(read, store.Amend(t.Context(), read, func(record *pb.MinionKey) { record.HostNames = &pb.Map{} }))
	if !testenv.Must(store.Delete(t.Context(), read)) || store.Get("web1") != nil {
		t.Error("the key is still accepted")
	}
}
