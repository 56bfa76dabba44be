package master_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestAFullLifecycleStreamRefusesCreatesAndLetsOperationsEndAndDestroysRun(t *testing.T) {
	t.Parallel()
	booting, boot := make(chan struct{}), make(chan struct{})
	account := stubcloud.Cloud{Before: func(_ context.Context, call, machine string) error {
		if call == "boot" && machine == "early" {
			close(booting)
			<-boot
		}
		return nil
	}}
	m := mastertest.Start(t, map[string]string{"cloud.providers": "acme: {driver: stub}", "cloud.profiles": "small: {provider: acme, deploy: False}"}, account.Kind("stub"))
	early := make(chan error, 1)
	go func() {
		_, err := m.Client.Create(t.Context(), "small", nil, "early")
		early <- err
	}()
	<-booting

	js := dialAsMaster(t, m)
	stream := testenv.Must(js.Stream(t.Context(), streams.Lifecycle))
	config := stream.CachedInfo().Config
	config.MaxBytes = 1 << 20
	testenv.Must(js.UpdateStream(t.Context(), config))
	const filler = streams.LifecyclePrefix + "filler"
	// A field that no version knows keeps the event readable.
	event := append([]byte{0xfa, 0x7f, 0x80, 0x80, 0x32}, make([]byte, 800<<10)...)
	sequence := testenv.Must(streams.Write(t.Context(), js, []*nats.Msg{{Subject: filler, Data: event}}))

	_, err := m.Client.Create(t.Context(), "small", nil, "late")
	testenv.WantText(t, fmt.Sprint(err), "only destroys are taken", "expire")
	close(boot)
	if err := <-early; err != nil {
		t.Fatal(err)
	}
	if _, err := m.Client.Destroy(t.Context(), "early"); err != nil || len(account.Inventory()) > 0 {
		t.Fatalf("%v, with %v left", err, account.Inventory())
	}
	testenv.Must(sequence, stream.DeleteMsg(t.Context(), sequence))
	if _, err := m.Client.Create(t.Context(), "small", nil, "late"); err != nil {
		t.Error(err)
	}
}
