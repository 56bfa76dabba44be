package fleet

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/pillar"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// fileRequests bounds the replies that are being read into memory at once.
const fileRequests = 64

// trees is the master's states and pillar.
type trees struct {
	files       *fileserver.Server
	pillarRoots *fileserver.Roots
	// unsupported, if set, says why the files on disk are not all that the settings ask for.
	unsupported error
	// stateOptions are the settings that a master hands down to its minions' state runs.
	stateOptions       *pb.Map
	reading, rendering *semaphore.Weighted
}

func newTrees(config Config) *trees {
	options := value.NewMap()
	for option := range config.Settings.Options.All() {
		name := option.KeyText()
		if strings.HasPrefix(name, "jinja_") || slices.Contains(strings.Fields(`nodegroups renderer failhard state_top state_top_saltenv
			state_auto_order state_events top_file_merging_strategy default_top env_order`), name) {
			options.SetEntry(option)
		}
	}
	fileRoots := fileserver.NewRoots(config.Settings.FileRoots)
	t := &trees{
		unsupported: fileRoots.Ignore(config.Settings.Options),
		files:       fileserver.NewServer(fileRoots), pillarRoots: fileserver.NewRoots(config.Settings.PillarRoots),
		stateOptions: value.MapToProto(options),
		reading:      semaphore.NewWeighted(fileRequests),
		// A template may wait for a command, so there are more of these than CPUs.
		rendering: semaphore.NewWeighted(int64(8 * runtime.GOMAXPROCS(0))),
	}
	backends, _ := config.Settings.Options.Entry("fileserver_backend")
	for _, backend := range backends.Items() {
		if name := value.Text(backend.Value); name != "roots" {
			t.unsupported = value.Errorf(backends.Pos, "the file server %s is not supported: check its files out under file_roots, and remove it from fileserver_backend", name)
		}
	}
	return t
}

func (f *Fleet) serveFiles(ctx context.Context, up uplink, request *pb.FilesRequest) error {
	if f.trees.unsupported != nil {
		return f.trees.unsupported
	}
	if err := f.trees.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.trees.reading.Release(1)
	return up.Answer(f.trees.files.Serve(ctx, request))
}

func (f *Fleet) servePillar(ctx context.Context, up uplink, request *pb.PillarRequest) error {
	key, err := f.keyOf(up)
	if err != nil {
		return err
	}
	data, err := f.pillarOf(ctx, key, request.GetEnv(), value.MapFromProto(request.GetGrains()))
	if err != nil {
		return err
	}
	return up.Answer(value.MapToProto(data))
}

func (f *Fleet) pillarOf(ctx context.Context, key *keys.Key, env string, reported *value.Map) (*value.Map, error) {
	files := f.trees.pillarRoots.Snapshot()
	if err := f.trees.rendering.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.trees.rendering.Release(1)
	configured := f.config.Settings
	return pillar.Compile(ctx, pillar.Source{
		Files: files, Table: f.config.Table, Options: configured.Options, Log: f.config.Log,
		Mine: f.mineForPillar(key, reported), TrustMinionGrains: configured.TrustMinionGrains,
	}, pillarMinion(key, env, reported))
}

func pillarMinion(key *keys.Key, env string, reported *value.Map) pillar.Minion {
	return pillar.Minion{
		ID: key.GetId(), Env: env, Reported: reported,
		Enrolled: value.MapFromProto(key.GetHostNames()), Assigned: value.MapFromProto(key.GetGrains()),
	}
}
