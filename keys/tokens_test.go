package keys

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func withToken(ctx context.Context, gate *Gate, id string, request *pb.TokenRequest) bus.Login {
	login := newLogin(id)
	login.Token = must(gate.IssueToken(ctx, bus.Fingerprint{}, Admin, request)).GetText()
	return login
}

// as is another host with the same token.
func as(id string, other bus.Login) bus.Login {
	login := newLogin(id)
	login.Token = other.Token
	return login
}

func TestTokenIsStoredHashedAndItsHolderIsToldWhyItFails(t *testing.T) {
	i, gate := startGate(t)
	ctx := t.Context()
	refused := func(login bus.Login, reason string) {
		t.Helper()
		_, err := gate.Admit(ctx, login)
		if refusal, told := errors.AsType[*bus.JoinRefusal](err); !told || gate.Store.WithPublicKey(login.PublicKey) != nil {
			t.Errorf("%s: %v", reason, err)
		} else {
			testenv.WantText(t, refusal.Reason, reason)
		}
	}
	login := withToken(ctx, gate, "m1", &pb.TokenRequest{IdPattern: "m*"})
	id, secret := gate.Tokens()[0].GetId(), must(bus.ParseJoinToken(login.Token)).Secret
	if stored := must(i.bucket.Get(ctx, "token."+id)).Value(); bytes.Contains(stored, secret[:]) || bytes.Contains(stored, []byte(login.Token)) {
		t.Error("the bucket holds the secret")
	}
	must(gate.Store.Accept(ctx, &pb.MinionKey{Id: "mine", PublicKey: newLogin("").PublicKey}))
	_, _ = gate.Admit(ctx, newLogin("malign"))
	must(gate.Store.Reject(ctx, gate.Store.holder("malign")))
	refused(as("db1", login), "names that match m*")
	refused(as("machine1", login), "belongs to a machine")
	refused(as("mine", login), "already has an accepted key")
	refused(as("malign", login), "is rejected")

	// None of those has spent it, and a stranger who waits under the name does not stand in its way.
	_, _ = gate.Admit(ctx, newLogin("m1"))
	for range 2 {
		testenv.WantText(t, outcome(ctx, gate, login), "admitted")
	}
	refused(as("mine", login), "used up")
	must(gate.Store.Remove(ctx, gate.Store.holder("m1")))
	refused(login, "used up")

	login = withToken(ctx, gate, "m2", &pb.TokenRequest{})
	must(0, gate.RevokeToken(ctx, gate.Tokens()[0].GetId()))
	refused(login, "revoked")
	login = withToken(ctx, gate, "m3", &pb.TokenRequest{})
	i.now = i.now.Add(time.Hour)
	refused(login, "expired at")

	i.now = i.now.Add(tokenMemory + time.Second)
	withToken(ctx, gate, "", &pb.TokenRequest{})
	if _, err := gate.Admit(ctx, login); err == nil || errors.As(err, new(*bus.JoinRefusal)) || len(gate.allTokens()) != 1 || gate.Store.holder("m3") != nil {
		t.Errorf("a forgotten token: %v, with %d stored", err, len(gate.allTokens()))
	}
}

func TestHostsThatRaceOnTwoMastersGetNoMoreUsesThanATokenHas(t *testing.T) {
	i, first := startGate(t)
	ctx := t.Context()
	gates := []*Gate{first, i.master(ctx)}
	for round, uses := range slices.Repeat([]int32{1, 3, 0}, 5) {
		issued := withToken(ctx, first, "", &pb.TokenRequest{Uses: &uses})
		testenv.Eventually(t, "both see the token", func() bool { return len(gates[1].allTokens()) == round+1 })
		outcomes := make([]string, 8)
		var racing sync.WaitGroup
		for n := range outcomes {
			racing.Go(func() { outcomes[n] = outcome(ctx, gates[n%2], as(fmt.Sprint("m", round, "-", n), issued)) })
		}
		racing.Wait()
		losers := slices.DeleteFunc(outcomes, func(text string) bool { return text == "admitted" })
		if winners := 8 - len(losers); winners != int(uses) && (uses != 0 || winners != 8) {
			t.Fatalf("%d joined with %d uses: %q", winners, uses, losers)
		}
	}
}

func TestWinnerOfATokenFinishesAfterItsMasterDied(t *testing.T) {
	i, gate := startGate(t)
	ctx := t.Context()
	winner := withToken(ctx, gate, "m1", &pb.TokenRequest{})
	// The write of the key fails, after that of the token.
	gone := newInstallation(ctx, startBus(t))
	gate.Store.accepted.Bucket = must(streams.OpenBucket(ctx, gone.js, streams.KeysBucket))
	gone.js.Conn().Close()
	testenv.WantText(t, outcome(ctx, gate, winner), "connection closed")
	gate = i.master(ctx)
	testenv.WantText(t, outcome(ctx, gate, as("m1", winner)), "used up")
	testenv.WantText(t, outcome(ctx, gate, winner), "admitted")
}

func TestNoTokenIsTakenOrSpentWhileThePolicyCannotBeRead(t *testing.T) {
	i, gate := startGate(t)
	ctx, dir := t.Context(), t.TempDir()
	login := withToken(ctx, gate, "m1", &pb.TokenRequest{})
	must(0, os.WriteFile(filepath.Join(dir, "master"), []byte("autoreject_file: ["), 0o600))
	i.policy = ReadPolicy(dir)
	testenv.WantText(t, outcome(ctx, gate, login), "cannot read its settings")
	i.policy = &Policy{}
	testenv.WantText(t, outcome(ctx, gate, as("m2", login)), "admitted")
}

func TestTokenEndsWithItsMakersCredential(t *testing.T) {
	_, gate := startGate(t)
	login := withToken(t.Context(), gate, "m1", &pb.TokenRequest{})
	gate.IsAdmin = func(bus.Principal) bool { return false }
	testenv.WantText(t, outcome(t.Context(), gate, login), "the credential that made the token")
}
