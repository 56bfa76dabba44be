package master_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// askToJoin returns what the master tells a host that shows a token.
func (i identity) askToJoin(t *testing.T, m *mastertest.Master, token string) (said string) {
	t.Helper()
	testenv.Eventually(t, i.ID+" is heard", func() bool {
		conn, err := i.knock(m, nats.Token(token))
		if err != nil {
			return false
		}
		defer conn.Close()
		said = fmt.Sprint(rpc.Caller{Conn: conn, Principal: bus.Joiner{Minion: i.Minion.Minion}}.Call(t.Context(), "", &pb.JoinQuestion{}, &pb.JoinStatus{}))
		return true
	})
	return said
}

func TestNobodyClaimsTheNameOfAMachineOrOfItsMinion(t *testing.T) {
	t.Parallel()
	made, ctx := make(chan struct{}), t.Context()
	stub := &stubcloud.Cloud{Before: func(ctx context.Context, _, _ string) error {
		select {
		case <-made:
		case <-ctx.Done():
		}
		return ctx.Err()
	}}
	m := mastertest.Start(t, map[string]string{
		"master":          "auto_accept: True",
		"cloud.providers": "stub: {driver: stub, deploy: False, wait_for_ip_interval: 0.02}\n",
		"cloud.profiles":  "box: {provider: stub, minion: {append_domain: lan}}\n",
	}, stub.Kind("stub"))
	plan := testenv.Must(m.Client.Apply(ctx, testenv.Must(cli.CloudRequest(strings.Fields("-p box web")))))
	token := testenv.Must(m.Client.IssueToken(ctx, &pb.TokenRequest{})).GetText()
	for _, id := range []string{"web", "web.lan"} {
		testenv.WantText(t, newIdentity(id).askToJoin(t, m, token), "belongs to a machine")
		newIdentity(id).await(t, m)
		testenv.WantText(t, turn(ctx, m, "accept", id), "is under way")
	}
	wantTurn(ctx, t, m, "{'minions_pre': ['web', 'web.lan']}", "name_match", "*")

	close(made)
	for progress, err := range m.Client.Follow(ctx, plan) {
		if err != nil || progress.GetFailure() != nil {
			t.Fatal(progress.GetFailure(), err)
		}
	}
	// A machine that was made with deploy: False brings a minion of its own, which an operator may accept.
	wantTurn(ctx, t, m, "{'minions': ['web.lan']}", "accept", "web.lan")
}
