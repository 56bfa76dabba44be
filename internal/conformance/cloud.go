package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// cloudRun is one run of salt-cloud, as expected.json has it.
type cloudRun struct {
	Argv     []string
	Env      map[string]string
	Existing map[string][]string
	Quirk    string
	Exit     int
	Destroy  []string
	Create   json.RawMessage
}

// cloudResult is what a run did: its machines by name, and its deletes as alias:driver:name.
type cloudResult struct {
	exit    int
	message string
	create  *value.Map
	destroy []string
}

func checkCloudCase(ctx context.Context, dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if err != nil {
		return err
	}
	var expected struct{ Runs []cloudRun }
	if err := json.Unmarshal(text, &expected); err != nil {
		return err
	}
	var failures []error
	for _, run := range expected.Runs {
		err := inCopy(dir, func(dir string) error {
			got, err := run.perform(ctx, dir)
			if err != nil {
				return err
			}
			return run.judge(got)
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("salt-cloud %s: %w", strings.Join(run.Argv, " "), err))
		}
	}
	return errors.Join(failures...)
}

// perform goes through the real command line, planner and records. No worker takes the operations,
// since the cases name key files and hosts that do not exist; its resolver reads what was recorded.
func (r cloudRun) perform(ctx context.Context, dir string) (cloudResult, error) {
	result := cloudResult{create: value.NewMap()}
	files, unreadable := config.Load(dir)
	var drivers []cloud.Kind
	if unreadable == nil {
		drivers = r.stubs(files)
	}
	master, err := mastertest.Open(dir, drivers...)
	if err != nil {
		return result, err
	}
	defer master.Close()
	master.Worker.Environment.Getenv = func(name string) (string, bool) {
		text, set := r.Env[name]
		return text, set
	}
	for _, alias := range slices.Sorted(maps.Keys(r.Existing)) {
		if _, err := master.Client.Apply(ctx, &pb.CloudRequest{Goal: pb.Goal_GOAL_ADOPT, Provider: alias, Names: r.Existing[alias]}); err != nil {
			return result, fmt.Errorf("adopting the existing machines: %w", err)
		}
	}
	var plan *pb.CloudPlan
	request, err := cli.CloudRequest(r.Argv)
	if err == nil {
		plan, err = master.Client.Apply(ctx, request)
	}
	if result.exit = cli.ExitCode(err); err != nil {
		result.message = err.Error()
	}
	for _, step := range plan.GetSteps() {
		switch step.GetKind() {
		case pb.StepKind_STEP_KIND_REFUSED:
			result.exit, result.message = 1, step.GetReason()
		case pb.StepKind_STEP_KIND_DESTROY:
			result.destroy = append(result.destroy, step.GetProvider()+":"+step.GetDriver()+":"+step.GetName())
		case pb.StepKind_STEP_KIND_CREATE:
			if err := describeCreate(ctx, master.Worker, files, step.GetName(), result.create); err != nil {
				return result, err
			}
		default:
		}
	}
	slices.Sort(result.destroy)
	return result, nil
}

// stubs returns a driver for each one that the files name. Its aliases all reach one account.
func (r cloudRun) stubs(files *config.Files) []cloud.Kind {
	var kinds []cloud.Kind
	accounts := map[string]*stubcloud.Cloud{}
	for _, provider := range files.Providers() {
		if accounts[provider.Driver] == nil {
			accounts[provider.Driver] = &stubcloud.Cloud{}
			kinds = append(kinds, accounts[provider.Driver].Kind(provider.Driver))
		}
		// A bare alias means its first driver.
		if first, _ := files.Provider(provider.Alias); first.Driver == provider.Driver {
			for _, name := range r.Existing[provider.Alias] {
				accounts[provider.Driver].AddStranger(name, "id-of-"+name)
			}
		}
	}
	return kinds
}

// describeCreate adds a recorded create to creates, in the cases' form.
func describeCreate(ctx context.Context, worker *cloud.Worker, files *config.Files, name string, creates *value.Map) error {
	record, err := worker.Records.Load(ctx, name)
	if err != nil {
		return err
	}
	machine, err := worker.Machine(files, record.GetSpec())
	if err != nil {
		return err
	}
	minion, err := config.MinionOf(machine)
	if err != nil {
		return err
	}
	// Salt leaves the program's own options among a machine's settings.
	machine.Settings = value.Merge(files.Global(), machine.Settings)
	level, requires := value.Int(0), value.NewList()
	for _, predecessor := range record.GetOperation().GetAfter() {
		if below, ok := creates.Get(predecessor.GetName()); ok && predecessor.GetRequired() {
			theirs, _ := below.(*value.Map).Get("level")
			level, requires.Items = max(level, theirs.(value.Int)+1), append(requires.Items, value.String(predecessor.GetName()))
			machine.Settings.Set("requires", requires)
		}
	}
	create := creates.Branch(name)
	create.Set("level", level)
	create.Set("profile", value.String(machine.Profile))
	create.Set("provider", value.String(machine.Provider+":"+machine.Driver))
	create.Set("key_id", value.String(minion.ID))
	if deploy, set := machine.Settings.Get("deploy"); set && !value.Truthy(deploy) {
		create.Set("key_id", value.None{})
	}
	// Where no file names a master, Salt says "salt", and Natron's deploy finds the address.
	if _, named := minion.Config.Get("master"); !named {
		minion.Config.Set("master", value.String("salt"))
	}
	minion.Grains.Delete("salt-cloud")
	machine.Settings.Delete("minion")
	machine.Settings.Delete("grains")
	create.Set("minion", minion.Config)
	create.Set("grains", minion.Grains)
	create.Set("settings", machine.Settings)
	return nil
}
