package runner

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/process"
)

// sweep ends the runs whose masters have died, and that nobody resumes.
func (s *Service) sweep(ctx context.Context) {
	orphaned := map[string]time.Time{}
	for pause := time.Duration(0); process.Sleep(ctx, pause) == nil; pause = sweepEvery {
		all, err := s.claims.list(ctx)
		still := map[string]time.Time{}
		for _, claim := range all {
			if claim.alive {
				continue
			}
			if still[claim.jid] = orphaned[claim.jid]; still[claim.jid].IsZero() {
				still[claim.jid] = time.Now()
			}
			if !claim.GetResumable() || time.Since(still[claim.jid]) > resumeGrace {
				err = errors.Join(err, s.abandon(ctx, claim.jid))
			}
		}
		if orphaned = still; err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot end the runs that were cut short", zap.Error(err))
		}
	}
}

func (s *Service) abandon(ctx context.Context, jid string) error {
	r, err := s.earlier(ctx, jid)
	if errors.Is(err, errUnknownJID) {
		return s.claims.forget(ctx, jid)
	} else if err == nil {
		_, err = r.attempt(ctx)
	}
	return err
}
