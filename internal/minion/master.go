package minion

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nuid"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/jobhost"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// progressInterval spaces out the notes on a job's progress. A quicker job sends none.
const progressInterval = 300 * time.Millisecond

// master is one job's way to the master. It implements execution.Master.
type master struct {
	link *link
	// jid is empty for a job that was started on this host.
	jid string
	// routine is set for the daemon's own updates, which must not set off more.
	routine bool
	grains  func() *value.Map
	// grainsChanged is when the stored grains had last changed as the job began.
	grainsChanged time.Time

	mu       sync.Mutex
	progress *pb.Progress
	sending  *time.Timer
}

func (m *master) host(cache *fileserver.Cache, log *zap.Logger) (*execution.Host, error) {
	config := m.link.config
	m.grainsChanged = grains.LastChange(config.Settings.DataDir())
	host, err := jobhost.New(m.link.jobSettings(), config.Table, log, jobhost.Sources{
		Files: cache.Snapshot(m.askFiles), Master: m, Grains: m.link.refreshGrains,
		Options: value.MapFromProto(m.link.welcome.Load().GetOptions()),
	})
	if err != nil {
		return nil, err
	}
	m.grains, host.Mine = host.Grains, m.askMine
	if m.link.obey != nil && !m.routine {
		m.link.routines().serve(host)
	}
	return host, nil
}

// close ends the notes on progress, and reports the grains if the job has changed them.
func (m *master) close(ctx context.Context) {
	m.mu.Lock()
	m.progress = nil
	m.mu.Unlock()
	if !grains.LastChange(m.link.config.Settings.DataDir()).Equal(m.grainsChanged) {
		// If this fails, the next connection reports them.
		_ = m.link.hello(ctx, &pb.Hello{})
	}
}

// ask is for requests that change nothing, and so can outlast a restart of the master.
func (m *master) ask(ctx context.Context, kind string, request, answer proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, bus.MinionRequestTime+requestTimeout)
	defer cancel()
	return m.link.insist(ctx, bus.MinionRequestTime+requestTimeout, kind, request, answer)
}

func (m *master) askFiles(ctx context.Context, request *pb.FilesRequest) (*pb.FilesReply, error) {
	reply := &pb.FilesReply{}
	return reply, m.ask(ctx, bus.UpFiles, request, reply)
}

// askMine may repeat a change, since the second time changes nothing.
func (m *master) askMine(ctx context.Context, request *pb.MineRequest) (*value.Map, error) {
	var found pb.Map
	if err := m.ask(ctx, bus.UpMine, request, &found); err != nil {
		return nil, err
	}
	return value.MapFromProto(&found), nil
}

func (m *master) Pillar(ctx context.Context, env string) (*value.Map, error) {
	var data pb.Map
	request := &pb.PillarRequest{Env: cmp.Or(env, m.link.config.Settings.PillarEnv), Grains: value.MapToProto(m.grains())}
	if err := m.ask(ctx, bus.UpPillar, request, &data); err != nil {
		return nil, err
	}
	return value.MapFromProto(&data), nil
}

// SendEvent outlasts a restart of the master.
func (m *master) SendEvent(ctx context.Context, tag string, data value.Value) error {
	ctx, cancel := context.WithTimeout(ctx, bus.MinionRequestTime)
	defer cancel()
	request := &pb.EventRequest{Tag: tag, Data: value.ToProto(data), Jid: m.jid, Once: nuid.Next()}
	return m.link.insist(ctx, connectTimeout, bus.UpEvent, request, &pb.Confirmation{})
}

func (m *master) Progress(done, total int, what string) {
	if m.jid == "" {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	what = strings.ToValidUTF8(what[:min(len(what), bus.MaxProgressText)], "")
	m.progress = &pb.Progress{Jid: m.jid, Done: int32(done), Total: int32(total), What: what}
	if m.sending == nil {
		m.sending = time.AfterFunc(progressInterval, m.sendProgress)
	}
}

func (m *master) sendProgress() {
	m.mu.Lock()
	latest := m.progress
	m.sending = nil
	m.mu.Unlock()
	if latest != nil {
		m.link.send(bus.UpProgress, latest)
	}
}
