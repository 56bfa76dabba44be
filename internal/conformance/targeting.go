package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

type targetingFile struct {
	Minions map[string]struct {
		Grains *value.Map `salt:"grains"`
		Pillar *value.Map `salt:"pillar"`
	} `salt:"minions"`
	Nodegroups *value.Map   `salt:"nodegroups"`
	Cases      []*value.Map `salt:"cases"`
}

type targetingCase struct {
	Type      string   `salt:"type"`
	Target    []string `salt:"tgt"`
	Delimiter string   `salt:"delimiter"`
	IDs       []string `salt:"ids"`
	Quirk     string   `salt:"quirk"`
}

// checkTargeting sends each target through one master, to real minions that have the file's grains and pillar.
func checkTargeting(ctx context.Context, path string) error {
	var file targetingFile
	if err := readJSON(path, &file); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "natron-case-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := mastertest.WriteFiles(scratch, file.mastersFiles()); err != nil {
		return err
	}
	master, err := mastertest.Open(scratch)
	if err != nil {
		return err
	}
	defer master.Close()
	for id, described := range file.Minions {
		minion := mastertest.NewMinion(id)
		minion.Options.Set("grains", value.Merge(described.Grains, nil))
		stop, err := master.Join(ctx, minion, filepath.Join(scratch, "hosts", id))
		if err != nil {
			return err
		}
		defer stop()
	}
	var failures []error
	for _, fields := range file.Cases {
		var c targetingCase
		if err := value.Decode(fields, &c); err != nil {
			return err
		}
		if err := c.check(ctx, master.Client); err != nil {
			failures = append(failures, fmt.Errorf("%s %q: %w", c.Type, c.Target, err))
		}
	}
	return errors.Join(failures...)
}

func (f targetingFile) mastersFiles() map[string]string {
	options, top, files := value.NewMap(), value.NewMap(), map[string]string{}
	options.Branch("pillar_roots").Set("base", value.String("pillar"))
	options.Set("nodegroups", value.Merge(f.Nodegroups, nil))
	for id, minion := range f.Minions {
		name := fmt.Sprint("of", len(files))
		top.Branch("base").Set(id, value.Strings([]string{name}))
		files["pillar/"+name+".sls"] = "#!yaml\n" + string(value.EncodeYAML(value.Merge(minion.Pillar, nil)))
	}
	files["master"], files["pillar/top.sls"] = string(value.EncodeYAML(options)), string(value.EncodeYAML(top))
	return files
}

func (c targetingCase) check(ctx context.Context, master *client.Client) error {
	separator := ","
	if c.Type == "compound" {
		separator = " "
	}
	call := client.Call{Target: strings.Join(c.Target, separator), TargetType: c.Type, Delimiter: c.Delimiter, Function: "test.ping"}
	got, err := answering(ctx, master, call)
	if err != nil || slices.Equal(got, c.IDs) {
		return err
	}
	if better, ok := c.better(call); ok {
		if want, err := answering(ctx, master, better); err != nil || slices.Equal(got, want) {
			return err
		}
	}
	return fmt.Errorf("ran on %v, and in Salt on %v", got, c.IDs)
}

// better returns a call that spells out what a quirk's target means, in a form that has no quirk.
func (c targetingCase) better(call client.Call) (_ client.Call, ok bool) {
	switch {
	case strings.Contains(c.Quirk, "bracket it"):
		words := strings.Fields(call.Target)
		for i, word := range words {
			if strings.HasPrefix(word, "N@") {
				words[i] = "( " + word + " )"
			}
		}
		call.Target = strings.Join(words, " ")
	case strings.Contains(c.Quirk, "lower-cased"):
		call.Target = strings.NewReplacer(`\D`, `[^\d]`, `\S`, `[^\s]`, `\W`, `[^\w]`).Replace(call.Target)
	default:
		return call, false
	}
	return call, true
}

// answering returns the sorted ids of the minions that run a call.
func answering(ctx context.Context, master *client.Client, call client.Call) (ids []string, err error) {
	job, err := master.Start(ctx, call)
	if code := rpc.CodeOf(err); code == pb.ErrorCode_ERROR_CODE_NO_MATCH || code == pb.ErrorCode_ERROR_CODE_BAD_TARGET {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer job.Close()
	for outcome, err := range job.Outcomes(ctx, time.Minute) {
		if err != nil {
			return nil, err
		}
		if outcome.Status == pb.OutcomeStatus_OUTCOME_STATUS_RETURNED {
			ids = append(ids, outcome.ID)
		}
	}
	slices.Sort(ids)
	return ids, nil
}
