package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/jobhost"
	states "github.com/natron-fleet/natron/internal/modules/state"
	"github.com/natron-fleet/natron/internal/pillar"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/state"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (r *run) stateRunners() execution.Module {
	return execution.Module{Functions: []execution.Function{
		execution.DefineWithCode("state.orchestrate", "Applies SLS files on the master, whose `salt` states direct the minions.", r.orchestrate),
		execution.DefineWithCode("state.orch", "Is state.orchestrate.", r.orchestrate),
		execution.DefineWithCode("state.sls", "Is state.orchestrate.", r.orchestrate),
		execution.DefineWithCode("state.orchestrate_show_sls", "Returns the declarations of an orchestration.", r.showOrchestration),
		execution.DefineWithCode("state.orch_show_sls", "Is state.orchestrate_show_sls.", r.showOrchestration),
	}}
}

func masterID(configured settings.Master) string {
	host, _ := os.Hostname()
	id, _ := configured.Options.Entry("id")
	own, _ := id.Text()
	return cmp.Or(own, host+"_master")
}

func (r *run) orchestrate(ctx context.Context, _ *execution.Host, p states.Orchestration) (execution.Result, error) {
	host, err := r.orchestrationHost()
	if err != nil {
		return execution.Result{}, err
	}
	engine := state.Orchestration{Around: r.step, Parallel: "salt"}
	if !r.IsAdmin(r.user) {
		engine.Confinement = fmt.Sprintf("%s is no admin, and so may orchestrate only with salt and test states that have no commands for guards", r.user)
	}
	result, err := p.Apply(guarded(ctx, p), host, engine)
	code := codeFor(result.Retcode != 0 || ctx.Err() != nil)
	return execution.Result{Retcode: code, Value: value.MapOf(
		value.Pair("data", value.MapOf(value.Pair(r.id, result.Value))), value.Pair("outputter", value.String("highstate")), value.Pair("retcode", value.Int(code)),
	)}, err
}

func (r *run) showOrchestration(ctx context.Context, _ *execution.Host, p states.Orchestration) (execution.Result, error) {
	host, err := r.orchestrationHost()
	if err != nil {
		return execution.Result{}, err
	}
	result, err := p.Show(guarded(ctx, p), host)
	return execution.Result{Value: value.MapOf(value.Pair(r.id, result.Value)), Retcode: codeFor(result.Retcode != 0)}, err
}

// guarded distrusts the pillar that was passed in, which may hold what a minion put in an event.
func guarded(ctx context.Context, p states.Orchestration) context.Context {
	if p.Pillar == nil {
		return ctx
	}
	return render.Guarded(ctx, p.Pillar)
}

func (r *run) files() (execution.Files, error) {
	roots := fileserver.NewRoots(r.Settings.FileRoots)
	err := roots.Ignore(r.Settings.Options)
	return roots.Snapshot(), err
}

// orchestrationHost is the master's host as a minion, less what the run's user may not do there.
func (r *run) orchestrationHost() (*execution.Host, error) {
	files, err := r.files()
	if err != nil {
		return nil, err
	}
	admin := r.IsAdmin(r.user)
	options, offered := r.Settings.Options.Clone(), execution.Module{}
	for _, option := range options.Entries() {
		if !admin && !matchesAny(harmlessOptions, option.KeyText()) {
			options.Remove(option.Key)
		}
	}
	for name, function := range r.Table.Functions() {
		if admin || matchesAny(harmlessFunctions, name) {
			offered.Functions = append(offered.Functions, function)
		}
	}
	for name, state := range r.Table.States() {
		if admin || matchesAny(harmlessStates, name) {
			offered.States = append(offered.States, state)
		}
	}
	table := execution.NewTable(func() execution.Module { return offered }, r.orchestrationModule)
	self := settings.Minion{Dir: r.Settings.Dir, RootDir: r.Settings.RootDir, ID: r.id, Options: options}
	link := &ownLink{run: r}
	link.host, err = jobhost.New(self, table, r.Log, jobhost.Sources{Files: files, Master: link})
	if err == nil {
		link.host.Mine = r.readMine
	}
	return link.host, err
}

// These name all that others than admins get. None starts a command, or reads the master's environment,
// a file outside file_roots, or a setting that minions are not given.
const (
	harmlessOptions   = "jinja_* nodegroups renderer failhard strict saltenv environment pillarenv pillarenv_from_saltenv"
	harmlessStates    = "test.* saltutil.sync_*"
	harmlessFunctions = `config.get config.option defaults.deepcopy defaults.get defaults.merge defaults.update
		grains.equals grains.fetch grains.filter_by grains.get grains.has_value grains.item grains.items grains.ls
		hashutil.base64_b64decode hashutil.base64_b64encode hashutil.digest hashutil.md5_digest hashutil.sha256_digest hashutil.sha512_digest
		log.debug log.error log.info log.warning mine.get
		pillar.data pillar.fetch pillar.filter_by pillar.get pillar.item pillar.items pillar.keys pillar.ls pillar.raw
		random.get_str random.hash random.rand_int random.seed slsutil.banner slsutil.boolstr slsutil.deserialize slsutil.dir_exists
		slsutil.file_exists slsutil.merge slsutil.merge_all slsutil.path_exists slsutil.serialize slsutil.update
		test.arg test.echo test.false test.ping test.true`
)

func matchesAny(globs, name string) bool {
	return slices.ContainsFunc(strings.Fields(globs), func(pattern string) bool { return glob.Match(pattern, name) })
}

// readMine is the mine as the master's templates see it.
func (r *run) readMine(ctx context.Context, request *pb.MineRequest) (*value.Map, error) {
	query := request.GetQuery()
	if query == nil {
		return nil, errors.New("the master has no part in the mine: run this on a minion, with salt.function")
	}
	found, err := r.master.Mine(ctx, client.Call{
		Target: query.GetTarget(), TargetType: query.GetTargetType(), Delimiter: query.GetDelimiter(), Function: strings.Join(query.GetNames(), ","),
	})
	if err == nil && query.GetByName() && len(query.GetNames()) == 1 {
		found = value.MapOf(value.Pair(query.GetNames()[0], found))
	}
	return found, err
}

// ownLink is to an orchestration what the master is to a minion's job.
type ownLink struct {
	run  *run
	host *execution.Host
}

// Pillar implements execution.Master.
func (l *ownLink) Pillar(ctx context.Context, env string) (*value.Map, error) {
	r := l.run
	return pillar.Compile(ctx, pillar.Source{
		Files: fileserver.NewRoots(r.Settings.PillarRoots).Snapshot(), Table: r.Table, Options: r.Settings.Options, Log: r.Log,
		Mine: r.readMine, TrustMinionGrains: true, Local: r.IsAdmin(r.user),
	}, pillar.Minion{ID: r.id, Env: env, Reported: l.host.Grains()})
}

// SendEvent implements execution.Master.
func (l *ownLink) SendEvent(ctx context.Context, tag string, data value.Value) error {
	return l.run.store(ctx, tag, &pb.Event{Body: &pb.Event_Minion{Minion: &pb.MinionEvent{
		Id: l.run.id, Tag: tag, Cmd: "_minion_event", Pretag: &pb.Value{}, Data: value.ToProto(data),
	}}})
}

// Progress implements execution.Master.
func (l *ownLink) Progress(done, total int, what string) {
	l.run.note("[%d/%d] %s", done+1, total, what)
}

// orchestrationModule is what an orchestration has besides a minion's functions.
func (r *run) orchestrationModule() execution.Module {
	const meaningless = "ret ret_config ret_kwargs concurrent orchestration_jid"
	return execution.Module{
		Functions: []execution.Function{
			r.calling("saltutil.runner", "Returns the result of a runner.", bus.OpRunner),
			r.calling("saltutil.wheel", "Returns the result of a wheel function, under `return`.", bus.OpWheel),
		},
		States: []execution.State{
			execution.DefineState("salt.state", "Applies states on minions.", r.applyStates).Ignoring(meaningless).Refusing("ssh roster"),
			execution.DefineState("salt.function", "Runs a function on minions.", r.runFunction).Ignoring(meaningless).Refusing("ssh roster fail_function"),
			r.callState("salt.runner", "Runs a runner, with any further arguments.", bus.OpRunner, "Runner"),
			r.callState("salt.wheel", "Runs a wheel function, with any further arguments.", bus.OpWheel, "Wheel"),
			execution.DefineState("salt.wait_for_event", "Waits for an event from each of some ids.", r.waitForEvent).Ignoring("node"),
		},
	}
}
