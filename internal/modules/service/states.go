package service

import (
	"context"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state"
	"github.com/natron-fleet/natron/value"
)

type stateParameters struct {
	service
	Enable *bool `salt:"enable"`
	// The rest say what a change in a watched state brings about.
	Reload bool `salt:"reload"`
	Force  bool `salt:"force"`
}

// progress gathers the outcome of a state that has several steps.
type progress struct {
	*service
	host     *execution.Host
	changes  *value.Map
	comments []string
}

func begin(ctx context.Context, host *execution.Host, s *service) (*progress, status, error) {
	if err := s.open(host); err != nil {
		return nil, status{}, err
	}
	p := &progress{service: s, host: host, changes: value.NewMap()}
	lifted, err := s.unmaskIfAsked(ctx, host)
	if err != nil {
		return nil, status{}, err
	}
	if lifted {
		p.changes.Set("masked", toggled(false))
	}
	now, err := s.status(ctx)
	return p, now, err
}

func toggled(to bool) *value.Map {
	return execution.Transition(value.Bool(!to), value.Bool(to))
}

// say takes a comment in which NAME stands for the service.
func (p *progress) say(comment string) {
	p.comments = append(p.comments, strings.Replace(comment, "NAME", p.Name, 1))
}

func (p *progress) step(ctx context.Context, what action, would, did string) error {
	if p.host.Test {
		did = would
	} else if err := p.perform(ctx, what); err != nil {
		return fmt.Errorf("Service %s failed to %s: %w", p.Name, what, err) //nolint:staticcheck // Salt's wording, which people match on
	}
	p.changes.Set(p.Name, value.Bool(what != stop))
	p.say(did)
	return nil
}

func (p *progress) atBoot(ctx context.Context, now status, wanted *bool) error {
	switch {
	case wanted == nil || now.fixed || now.enabled == *wanted:
		return nil
	case *wanted:
		return p.step(ctx, enable, "Service NAME set to be enabled", "Service NAME has been enabled")
	}
	return p.step(ctx, disable, "Service NAME set to be disabled", "Service NAME has been disabled")
}

func (p *progress) end(err error) (execution.Outcome, error) {
	if err != nil {
		p.comments = append(p.comments, err.Error())
	}
	return execution.Outcome{Changes: p.changes, Comment: strings.Join(p.comments, "\n"), Failed: err != nil}, nil
}

// unavailable lets a dry run pass, since an earlier state may bring the service.
func (p *progress) unavailable(done string) (execution.Outcome, error) {
	if !p.host.Test {
		return execution.Outcome{Comment: "The named service " + p.Name + " is not available", Failed: true}, nil
	}
	p.changes.Set(p.Name, value.Bool(true))
	p.say("Service NAME not present; if created in this state run, it would have been " + done)
	return p.end(nil)
}

func running(ctx context.Context, host *execution.Host, s stateParameters) (execution.Outcome, error) {
	p, now, err := begin(ctx, host, &s.service)
	switch {
	case err != nil:
		return execution.Outcome{}, err
	case !now.available:
		return p.unavailable("started")
	case now.running && len(state.Triggers(ctx)) > 0:
		// Left to the runner, enabling the service would count as a change and spare it the restart.
		if err := p.refresh(ctx, now, s); err != nil {
			return p.end(err)
		}
	case now.running:
		p.say("The service NAME is already running")
	default:
		if err := p.step(ctx, start, "Service NAME is set to start", "Started service NAME"); err != nil {
			return p.end(err)
		}
	}
	return p.end(p.atBoot(ctx, now, s.Enable))
}

func runningOnWatch(ctx context.Context, host *execution.Host, s stateParameters) (execution.Outcome, error) {
	p, now, err := begin(ctx, host, &s.service)
	if err != nil {
		return execution.Outcome{}, err
	}
	return p.end(p.refresh(ctx, now, s))
}

// refresh has the service take up a change that it watches.
func (p *progress) refresh(ctx context.Context, now status, s stateParameters) error {
	what, done := restart, "restarted"
	switch {
	case !now.running:
		what, done = start, "started"
	case s.Reload && s.Force:
		what, done = forceReload, "forcefully reloaded"
	case s.Reload:
		what, done = reload, "reloaded"
	}
	return p.step(ctx, what, "Service is set to be "+done, "Service "+done)
}

func dead(ctx context.Context, host *execution.Host, s stateParameters) (execution.Outcome, error) {
	p, now, err := begin(ctx, host, &s.service)
	switch {
	case err != nil:
		return execution.Outcome{}, err
	case !now.stopped:
		if err := p.step(ctx, stop, "Service NAME is set to be killed", "Service NAME was killed"); err != nil {
			return p.end(err)
		}
	case !now.available:
		p.say("The named service NAME is not available")
		return p.end(nil)
	default:
		p.say("The service NAME is already dead")
	}
	return p.end(p.atBoot(ctx, now, s.Enable))
}

func bootState(wanted bool) func(context.Context, *execution.Host, service) (execution.Outcome, error) {
	return func(ctx context.Context, host *execution.Host, s service) (execution.Outcome, error) {
		p, now, err := begin(ctx, host, &s)
		switch {
		case err != nil:
			return execution.Outcome{}, err
		case !now.available && wanted:
			return p.unavailable("enabled")
		case now.fixed:
			p.say("Service NAME is static: only other units start it")
		case now.enabled && wanted:
			p.say("Service NAME is already enabled, and is in the desired state")
		case !now.enabled && !wanted:
			p.say("Service NAME is already disabled, and is in the desired state")
		}
		return p.end(p.atBoot(ctx, now, &wanted))
	}
}

func maskState(wanted bool) func(context.Context, *execution.Host, mask) (execution.Outcome, error) {
	return func(ctx context.Context, host *execution.Host, m mask) (execution.Outcome, error) {
		if err := m.check(); err != nil {
			return execution.Outcome{}, err
		}
		key := "masked"
		if m.Runtime {
			key = "runtime masked"
		}
		done := key
		if !wanted {
			done = strings.Replace(key, "masked", "unmasked", 1)
		}
		if m.isSet() == wanted {
			return execution.Outcome{Comment: fmt.Sprintf("Service %s is already %s", m.Name, done)}, nil
		}
		changes := value.NewMap()
		changes.Set(key, toggled(wanted))
		if host.Test {
			return execution.Outcome{Changes: changes, Comment: fmt.Sprintf("Service %s would be %s", m.Name, done)}, nil
		}
		if err := m.set(ctx, wanted); err != nil {
			return execution.Outcome{}, err
		}
		return execution.Outcome{Changes: changes, Comment: fmt.Sprintf("Service %s was %s", m.Name, done)}, nil
	}
}
