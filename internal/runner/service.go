// Package runner runs functions on the master: Salt's runners and wheel functions, and orchestrations.
//
// A run acts for whoever asked for it, with no more than their rights, and goes on if they leave.
// Only an admin's run can start a command or read a file on the master's host. Each run has a start
// event and an end event, even if its master dies. Requests with the same Once are one run, on any
// number of masters: if it is cut short, the next such request takes it up where it stopped.
package runner

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	longestRun = 24 * time.Hour
	heartbeat  = 3 * time.Second
	sweepEvery = 30 * time.Second
	// resumeGrace is how long the caller of a run with Once has to come back after its master's death.
	resumeGrace = 10 * time.Minute
)

// Config is what runs need of a master.
type Config struct {
	Settings  settings.Master
	JetStream jetstream.JetStream
	Journal   *streams.Journal
	Feed      *streams.Feed
	Cache     Cache
	// As returns a client with a principal's rights.
	As      func(bus.Principal) *client.Client
	Permit  func(principal bus.Principal, operation string) error
	IsAdmin func(bus.Principal) bool
	// Table is the minion's functions, for orchestrations.
	Table *execution.Table
	Log   *zap.Logger
}

// Service has a master's runs.
type Service struct {
	Config
	// life ends when the master stops.
	life   context.Context
	claims claims
	// id is what Salt calls the master when it acts as a minion.
	id string
}

// Open returns a Service that works until ctx ends.
func Open(ctx context.Context, config Config) (*Service, error) {
	claims, err := openClaims(ctx, config.JetStream)
	if err != nil {
		return nil, err
	}
	s := &Service{Config: config, life: ctx, claims: claims, id: masterID(config.Settings)}
	go s.sweep(ctx)
	return s, nil
}

// Handler serves bus.OpRunner or bus.OpWheel.
func (s *Service) Handler(operation string) rpc.Handler {
	return rpc.Streaming(func(ctx context.Context, call *rpc.Call, request *pb.RunnerRequest) error {
		// The request's origin stays, and its deadline goes.
		ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), longestRun, errors.New("the run took longer than the limit of 24 hours"))
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		r, err := s.requested(ctx, kind(operation), call.Principal, request)
		if err != nil {
			return err
		}
		caller := &caller{call: call, jid: r.jid, async: request.GetAsync()}
		r.tell = caller.tell
		go caller.keepPosted(ctx)
		end, err := r.conclude(ctx)
		if err != nil && s.life.Err() == nil {
			s.Log.Warn("a run has no result", zap.String("jid", r.jid), zap.Error(err))
			return err
		} else if err != nil {
			// The caller asks again, and so learns what the next master has made of the run.
			return nil
		}
		return caller.send(&pb.RunnerUpdate{Result: end.RunnerResult})
	})
}

func (s *Service) requested(ctx context.Context, kind kind, user bus.Principal, request *pb.RunnerRequest) (*run, error) {
	if request.GetJid() != "" {
		return s.earlier(ctx, request.GetJid())
	}
	return s.begin(ctx, kind, user, request)
}
