package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// givenGrains reads the words as NAME=VALUE.
func (k *keyRun) givenGrains() (*value.Map, error) {
	others, grains := value.ParseArguments(k.words, nil)
	if len(others.Items) > 0 {
		return nil, usageError("give grains as NAME=VALUE")
	}
	return grains, nil
}

func grainsByID(keys []*pb.MinionKey) *value.Map {
	document := value.NewMap()
	for _, key := range keys {
		document.Set(key.GetId(), value.MapFromProto(key.GetGrains()))
	}
	return document
}

func (k *keyRun) grains(ctx context.Context, master *client.Client, match string) error {
	keys, err := master.Keys(ctx, match)
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		return exit(exitNoMatch, "The key glob '%s' does not match any accepted keys.", match)
	}
	if k.review || k.approve {
		return k.reviewGrains(ctx, master, match)
	}
	grains, err := k.givenGrains()
	if err != nil {
		return err
	}
	if keys, err = master.AssignGrains(ctx, match, grains); err != nil {
		return err
	}
	return k.printing.print(grainsByID(keys))
}

// reviewGrains sends back what it has shown, so a minion gains nothing by changing its report meanwhile.
func (k *keyRun) reviewGrains(ctx context.Context, master *client.Client, match string) error {
	if slices.ContainsFunc(k.words, func(word string) bool { return strings.Contains(word, "=") }) {
		return usageError("--review and --approve take names of grains, without values")
	}
	claims, err := master.ClaimedGrains(ctx, match)
	if err != nil {
		return err
	}
	if claims = onlyGrains(claims, k.words); len(claims) == 0 {
		k.tell("No reported grains await approval.")
	}
	if !k.approve || len(claims) == 0 {
		return k.printing.print(grainsByID(claims))
	}
	// Unlike the nested form, YAML shows types and line breaks for what they are.
	k.say("Pillar is going to trust these grains:\n%s", output.Safe(strings.TrimSpace(string(value.EncodeYAML(grainsByID(claims))))))
	if !k.yes {
		if agreed, err := k.confirm(ctx); !agreed {
			return err
		}
	}
	keys, err := master.ApproveGrains(ctx, claims)
	if err != nil {
		return err
	}
	return k.printing.print(grainsByID(keys))
}

// onlyGrains cuts claims down to the grains with some names. No names means all.
func onlyGrains(claims []*pb.MinionKey, names []string) (kept []*pb.MinionKey) {
	for _, claim := range claims {
		wanted := value.NewMap()
		for grain := range value.MapFromProto(claim.GetGrains()).All() {
			if len(names) == 0 || slices.Contains(names, grain.KeyText()) {
				wanted.SetEntry(grain)
			}
		}
		if claim.Grains = value.MapToProto(wanted); wanted.Len() > 0 {
			kept = append(kept, claim)
		}
	}
	return kept
}
