package minion

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/version"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// downloadTime includes the wait for a turn, and for a master that is away.
	downloadTime = 2 * time.Hour
	// settleTime is how long a new binary must stay up after it has reconnected.
	settleTime = time.Second
)

func (d jobsDaemon) Upgrade(ctx context.Context, how execution.Restart) (value.Value, error) {
	if err := d.mayReplace(); err != nil {
		return nil, err
	}
	self, offer := d.link.config.Self, &pb.BinaryReply{}
	asking, cancel := context.WithTimeout(ctx, arch.CompileTime+time.Minute)
	defer cancel()
	if err := d.link.insist(asking, time.Minute, bus.UpBinary, &pb.BinaryRequest{Arch: string(arch.Current())}, offer); err != nil {
		return nil, err
	}
	sum, err := self.SHA256()
	if err != nil {
		return nil, err
	}
	trial := install.Trial{From: version.String(), To: offer.GetVersion(), SHA256: offer.GetSha256(), Timeout: how.Timeout + settleTime}
	// The file may have been replaced since this process began.
	current := sum == trial.SHA256 && !self.Replaced()
	if err := self.CheckUpgradable(); err != nil && !current {
		return nil, err
	}
	if current || how.Test {
		return describeUpgrade(trial, current, how.Test), nil
	}
	if err := d.claimReplacing(); err != nil {
		return nil, err
	}
	if err := d.download(ctx, offer); err != nil {
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	err = d.succeedWith(ctx, &successor{how: how, exec: self.Try, store: func(result *pb.Return) (err error) {
		if trial.Result, err = proto.Marshal(result); err != nil {
			return err
		}
		return self.Plan(trial)
	}})
	if err != nil {
		self.Unstage()
	}
	return describeUpgrade(trial, false, false), err
}

func describeUpgrade(trial install.Trial, current, test bool) value.Value {
	did, would := "Upgraded", "Would upgrade"
	if version.Compare(trial.To, trial.From) < 0 {
		did, would = "Downgraded", "Would downgrade"
	}
	if test {
		did = would
	}
	comment := fmt.Sprintf("%s from %s to %s", did, trial.From, trial.To)
	if current {
		comment = "Already at the master's version"
	}
	described := value.NewMap()
	described.Set("changed", value.Bool(!current && !test))
	described.Set("comment", value.String(comment))
	described.Set("from", value.String(trial.From))
	described.Set("to", value.String(trial.To))
	return described
}

func (d jobsDaemon) download(ctx context.Context, offer *pb.BinaryReply) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTime)
	defer cancel()
	pieces := &pieceReader{size: offer.GetGzipSize(), fetch: func(offset int64) ([]byte, error) {
		d.master.Progress(0, 0, fmt.Sprintf("downloading %s: %d%%", offer.GetVersion(), 100*offset/offer.GetGzipSize()))
		var reply pb.BinaryReply
		request := &pb.BinaryRequest{Arch: string(arch.Current()), Sha256: offer.GetSha256(), Offset: offset}
		err := d.link.insist(ctx, time.Minute, bus.UpBinary, request, &reply)
		return reply.GetData(), err
	}}
	binary, err := gzip.NewReader(pieces)
	if err != nil {
		return err
	}
	return d.link.config.Self.Stage(ctx, io.LimitReader(binary, offer.GetSize()), offer.GetSha256())
}

// pieceReader reads a file that is fetched one piece at a time.
type pieceReader struct {
	fetch        func(offset int64) ([]byte, error)
	offset, size int64
	piece        []byte
}

func (r *pieceReader) Read(into []byte) (count int, err error) {
	if len(r.piece) == 0 && r.offset < r.size {
		if r.piece, err = r.fetch(r.offset); err != nil {
			return 0, err
		}
		r.offset += int64(len(r.piece))
	}
	if len(r.piece) == 0 {
		return 0, io.EOF
	}
	count = copy(into, r.piece)
	r.piece = r.piece[count:]
	return count, nil
}

// concludeUpgrade takes up an upgrade that an earlier process began, as its new binary or as the old one
// that has come back. It is called before the first connection.
func (m *minion) concludeUpgrade(ctx context.Context) {
	self, log := m.link.config.Self, m.link.config.Log
	if self == nil {
		return
	}
	trial, err := self.Planned()
	result := &pb.Return{}
	if err == nil && trial != nil {
		err = proto.Unmarshal(trial.Result, result)
	}
	if err != nil {
		log.Error("dropped an upgrade whose record cannot be read", zap.Error(err))
	}
	if err != nil || trial == nil {
		self.Forget()
		return
	}
	// To the fleet's states and reactions an upgrade is no start, though a reboot in the middle of one is.
	m.link.started = trial.SameBoot()
	jid := result.GetJid()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running[jid], m.replacing = &runningJob{}, jid
	m.jobs.Go(func() {
		defer m.release(jid)
		err := m.settle(ctx, *trial)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			log.Error("the upgrade failed", zap.Error(err))
			result = newReturn(jid, failure(fmt.Errorf("minion.upgrade: %w", err)))
		}
		m.deliver(ctx, result, func() {
			self.Forget()
			m.mu.Lock()
			defer m.mu.Unlock()
			m.replacing = ""
		})
	})
}

// settle returns why a trial has failed, or nil once the new binary is in place.
func (m *minion) settle(ctx context.Context, trial install.Trial) error {
	self := m.link.config.Self
	if self.OnTrial {
		m.standTrial(ctx)
	} else if m.link.awaitWelcome(ctx) {
		if err := self.Verdict(trial); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := self.Finish(trial); err != nil {
		m.link.config.Log.Warn("the new binary is in place, but that could not be recorded", zap.Error(err))
	}
	return nil
}

// standTrial returns once the new binary is in place, or else once ctx has ended.
func (m *minion) standTrial(ctx context.Context) {
	self := m.link.config.Self
	untilStopped, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-m.link.config.Stopping:
			cancel()
		case <-untilStopped.Done():
		}
	}()
	if !m.link.awaitWelcome(untilStopped) || process.Sleep(untilStopped, settleTime) != nil {
		// With nothing staged, the guard does not bring back a minion that was stopped on purpose.
		self.Unstage()
		<-ctx.Done()
	} else if err := self.Commit(); err != nil {
		// The guard quotes this, and the old binary comes back.
		m.mu.Lock()
		m.last = func() error { return errors.Join(errors.New("cannot take the old binary's place"), err) }
		m.mu.Unlock()
		m.finish()
	}
}
