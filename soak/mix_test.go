//go:build soak

package soak

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/value"
)

func masterFiles() map[string]string {
	return map[string]string{
		"master": `keep_jobs_seconds: 30
presence_events: True
loop_interval: 5
file_roots: {base: [states]}
pillar_roots: {base: [pillar]}
reactor: [{'soak/*': [react.sls]}]
schedule: {census: {function: manage.up, seconds: 10}}
`,
		"cloud.providers": "here: {driver: local}\n",
		"cloud.profiles":  "folder: {provider: here, isolate: False}\n",
		"react.sls":       "echo:\n  local.test.echo:\n    - tgt: {{ data['id'] }}\n    - arg: [{{ tag }}]\n",
		"pillar/top.sls":  "base: {'*': [common]}\n",
		"pillar/common.sls": `motto: hello {{ grains.id }}
mine_functions: {test.ping: []}
schedule: {tick: {function: test.ping, seconds: 2}}
`,
		"states/site.sls": `{% for i in range(5) %}
$DIR/out/{{ grains.id }}/{{ i }}:
  file.managed: [{source: 'salt://page'}, {template: jinja}, {makedirs: True}]
{% endfor %}
echo changed:
  cmd.run: [{onchanges: [{file: '$DIR/out/{{ grains.id }}/0'}]}]
`,
	}
}

// mix is the work. The minions steady and flaky last the whole run.
type mix struct {
	master *e2e.Master
	client *client.Client
	cut    chan<- struct{}
}

// chore is one kind of work. Each round has a new number, from which it makes names.
type chore struct {
	name  string
	every time.Duration
	do    func(ctx context.Context, round int) error
}

func (m mix) chores() []chore {
	return []chore{
		{"pings", 200 * time.Millisecond, func(ctx context.Context, _ int) error { return m.job(ctx, "test.ping") }},
		{"commands", time.Second, func(ctx context.Context, round int) error { return m.job(ctx, "cmd.run", fmt.Sprint("echo ", round)) }},
		{"state runs", 2 * time.Second, m.applyChangedState},
		{"large results", 7 * time.Second, func(ctx context.Context, _ int) error { return m.job(ctx, "cmd.run", "seq 60000") }},
		{"events with reactions", time.Second, m.react},
		{"runners", 4 * time.Second, func(context.Context, int) error { return m.natron("run", "manage.status") }},
		{"mine updates and reads", 2 * time.Second, m.useMine},
		{"machines", 15 * time.Second, m.createAndDestroy},
		{"keys", 6 * time.Second, m.seedAndDeleteKey},
		{"credentials with followers", 6 * time.Second, m.followWithNewCredential},
		{"reconnects", 5 * time.Second, m.reconnect},
	}
}

func (m mix) natron(args ...string) error {
	if result := m.master.Try(args...); result.Code != 0 {
		return fmt.Errorf("natron %s: exit code %d: %s%s", strings.Join(args, " "), result.Code, result.Out, result.Err)
	}
	return nil
}

// job must succeed on steady. On flaky it may meet a cut.
func (m mix) job(ctx context.Context, function string, words ...string) error {
	args := &value.List{}
	for _, word := range words {
		args.Items = append(args.Items, value.String(word))
	}
	for outcome, err := range m.client.Run(ctx, client.Call{Target: "steady,flaky", TargetType: "list", Function: function, Args: args}, client.Rollout{}) {
		if err != nil {
			return err
		}
		if outcome.ID == "steady" && !outcome.Succeeded() {
			return fmt.Errorf("%s: %.500s", function, value.Text(outcome.Result()))
		}
	}
	return nil
}

func (m mix) applyChangedState(ctx context.Context, round int) error {
	page := fmt.Appendf(nil, "{{ pillar.motto }} in round %d\n", round)
	return errors.Join(os.WriteFile(filepath.Join(m.master.Dir, "states/page"), page, 0o644), m.job(ctx, "state.apply", "site"))
}

func (m mix) react(ctx context.Context, round int) error {
	tag := fmt.Sprint("soak/", round)
	cursor, err := m.client.Cursor(ctx)
	if err = errors.Join(err, m.job(ctx, "event.send", tag)); err != nil {
		return err
	}
	for event, err := range m.client.Events(ctx, client.EventQuery{Pattern: "salt/job/*/ret/steady", Cursor: cursor}) {
		if err != nil || value.Text(value.FromProto(event.GetReturn().GetReturn())) == tag {
			return err
		}
	}
	return errors.New("the reaction did not run")
}

func (m mix) useMine(ctx context.Context, _ int) error {
	return errors.Join(m.job(ctx, "mine.send", "random.get_str"), m.job(ctx, "mine.get", "*", "random.get_str"))
}

func (m mix) createAndDestroy(_ context.Context, round int) error {
	name := fmt.Sprint("machine-", round)
	return errors.Join(m.natron("cloud", "-p", "folder", name), m.natron("exec", name, "pillar.items"), m.natron("cloud", "-y", "-d", name))
}

func (m mix) seedAndDeleteKey(_ context.Context, round int) error {
	name := fmt.Sprint("key-", round)
	return errors.Join(
		m.natron("key", "--gen-keys", name, "--gen-keys-dir", "made"), m.natron("key", "-y", "-a", name, "--pub", "made/"+name+".pub"),
		m.natron("key", "-y", "-d", name), m.natron("key", "--token", "--expires", "1s"),
	)
}

// followWithNewCredential leaves while the master still waits for an event on its behalf.
func (m mix) followWithNewCredential(ctx context.Context, round int) error {
	name := fmt.Sprint("reader-", round)
	if err := m.natron("access", "issue", name, "--role", "operate", "--file", name+".cred"); err != nil {
		return err
	}
	reader, err := client.Remote(filepath.Join(m.master.Dir, name+".cred"))
	if err != nil {
		return err
	}
	defer reader.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, err := range reader.Events(ctx, client.EventQuery{Pattern: "never/*"}) {
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return m.natron("access", "revoke", name)
}

func (m mix) reconnect(ctx context.Context, _ int) error {
	select {
	case m.cut <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errors.New("flaky has not come back")
	}
}
