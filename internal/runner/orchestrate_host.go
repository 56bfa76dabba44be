package runner

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/jobhost"
	"github.com/natron-fleet/natron/internal/pillar"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func masterID(configured settings.Master) string {
	host, _ := os.Hostname()
	id, _ := configured.Options.Entry("id")
	own, _ := id.Text()
	return cmp.Or(own, host+"_master")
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
			offered.Functions = append(offered.Functions, &function)
		}
	}
	for name, state := range r.Table.States() {
		if admin || matchesAny(harmlessStates, name) {
			offered.States = append(offered.States, &state)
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
