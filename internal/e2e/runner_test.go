package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestAnOrchestrationCreatesConfiguresAndDestroysAMachineAndAKilledMasterLeavesNoRunOpen(t *testing.T) {
	t.Parallel()
	m := Start(t, map[string]string{
		"master":         "file_roots: {base: [$DIR/salt]}\n",
		"salt/greet.sls": "greet: {cmd.run: [name: echo hello from {{ grains.id }}]}\n",
		"salt/cycle.sls": `
create:
  salt.runner: [name: cloud.profile, prof: local, instances: {{ pillar.name }}, vm_overrides: {isolate: False}]
configure:
  salt.state: [tgt: {{ pillar.name }}, sls: greet, require: [create]]
started:
  salt.wait_for_event: [name: 'salt/cloud/*/created', event_id: name, id_list: [{{ pillar.name }}]]
destroy:
  salt.runner: [name: cloud.destroy, instances: {{ pillar.name }}]
`})
	_, sleeping, _ := strings.Cut(strings.TrimSpace(m.Run("run", "--async", "test.sleep", "600").Out), ": ")
	m.Signal(syscall.SIGKILL)
	m.Restart()
	testenv.Eventually(t, "the run has an end", func() bool { return strings.Contains(m.Run("run", "jobs.lookup_jid", sleeping).Out, "cut short") })

	ran := m.Run("run", "state.orchestrate", "cycle", "pillar={name: box1}", "-p")
	testenv.WantText(t, ran.Out, "hello from box1", "Succeeded: 4 (changed=4)")
	testenv.WantText(t, ran.Err, "[2/4] salt.state configure", "box1: destroyed instance")
	equal(t, "the listing", m.Run("run", "cloud.query", "--out=json").Out, "{}\n")
	testenv.WantText(t, value.Text(m.Run("run", "jobs.last_run", "function=state.sls", "--out=json").Field()), "'User': 'admin'", "hello from box1")
}
