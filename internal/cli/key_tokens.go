package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (k *keyRun) issueToken(ctx context.Context, master *client.Client, _ string) error {
	grains, err := k.givenGrains()
	lifetime := parseAge(k.expires)
	switch {
	case err != nil:
		return err
	case lifetime <= 1:
		return usageError("--expires takes a length of time, such as 30m, 12h or 7d")
	case k.tokenIDs == "":
		return usageError("--id needs a name or a glob")
	}
	issued, err := master.IssueToken(ctx, &pb.TokenRequest{
		IdPattern: k.tokenIDs, Grains: value.MapToProto(grains), Lifetime: durationpb.New(lifetime), Uses: &k.uses,
	})
	if err != nil {
		return err
	}
	token := issued.GetToken()
	if k.printing.format != "" {
		fields := tokenFields(token)
		fields.Set("token", value.String(issued.GetText()))
		return k.printing.print(fields)
	}
	k.tell("Token %s is for names that match %s, until %s. Uses: %s.\nOn the host, pipe it into `natron-minion join --master HOST[:PORT]`.",
		token.GetId(), token.GetIdPattern(), tokenExpiry(token), usesLeft(token))
	_, err = fmt.Fprintln(k.printing.to, issued.GetText())
	return err
}

func tokenExpiry(token *pb.JoinToken) string { return token.GetExpires().AsTime().Format(time.RFC3339) }

func usesLeft(token *pb.JoinToken) string {
	if token.GetMaxUses() == 0 {
		return "any"
	}
	return strconv.Itoa(int(token.GetMaxUses() - token.GetUses()))
}

func tokenFields(token *pb.JoinToken) *value.Map {
	fields := value.NewMap()
	fields.Set("id", value.String(token.GetId()))
	fields.Set("id_pattern", value.String(token.GetIdPattern()))
	fields.Set("expires", value.String(tokenExpiry(token)))
	fields.Set("uses", value.Int(token.GetUses()))
	fields.Set("max_uses", value.Int(token.GetMaxUses()))
	fields.Set("grains", value.MapFromProto(token.GetGrains()))
	fields.Set("user", value.String(bus.Principal(token.GetUser()).Name()))
	return fields
}

func (k *keyRun) listTokens(ctx context.Context, master *client.Client, _ string) error {
	tokens, err := master.Tokens(ctx)
	if err != nil {
		return err
	}
	if k.printing.format != "" {
		document := value.NewMap()
		for _, token := range tokens {
			document.Set(token.GetId(), tokenFields(token))
		}
		return k.printing.print(document)
	}
	table := tabwriter.NewWriter(k.printing.to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tNAMES\tEXPIRES\tUSED\tLEFT\tBY\tGRAINS")
	for _, token := range tokens {
		fmt.Fprintln(table, output.Safe(fmt.Sprintf("%s\t%s\t%s\t%d\t%s\t%s\t%s", token.GetId(), token.GetIdPattern(), tokenExpiry(token),
			token.GetUses(), usesLeft(token), bus.Principal(token.GetUser()).Name(), value.Repr(value.MapFromProto(token.GetGrains())))))
	}
	return table.Flush()
}

func (k *keyRun) revokeToken(ctx context.Context, master *client.Client, id string) error {
	if strings.Contains(id, bus.JoinTokenPrefix) {
		return usageError("--revoke-token takes a token's id, which --tokens lists, and not the token itself")
	}
	err := master.RevokeToken(ctx, id)
	if err == nil {
		k.tell("Token %s revoked. Minions that joined with it keep their keys.", id)
	}
	return err
}
