package chaos

import (
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/nats-io/nkeys"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/testhost"
)

const (
	// marksFile gets a line from each job, as the first thing that the job does.
	marksFile = "/root/marks"
	// minionPrefix starts the name of each machine that gets a minion. The others exist only in the API.
	minionPrefix = "web"
)

// machine is the real host behind a server.
type machine struct {
	*testhost.Host
	round *round

	mu sync.Mutex
	// last is what the host held at the last look, which may have been just before its end.
	last evidence
}

// evidence is what a machine's own files say.
type evidence struct {
	name string
	// marks counts the runs of each job, by its token.
	marks map[string]int
	// key is the public half of the minion's key, if it has one.
	key string
	// interrupted says that the minion was killed, which may cost a job its run or its result.
	interrupted bool
	gone        bool
}

func (r *round) boot(spec fakecloud.Spec) (fakecloud.Guest, string, error) {
	if !strings.HasPrefix(spec.Name, minionPrefix) {
		return nil, "", nil
	}
	guest, address, err := fakecloud.Hosts(testhost.OpenSSH)(spec)
	if err != nil {
		return nil, "", err
	}
	m := &machine{Host: guest.(*testhost.Host), round: r, last: evidence{name: spec.Name}}
	r.history.write(func(h *history) { h.machines = append(h.machines, m) })
	return m, address, nil
}

// Stop keeps the evidence, since the server is about to be deleted.
func (m *machine) Stop() {
	m.examine()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last.gone = true
	m.Host.Stop()
}

// Close is Stop for good.
func (m *machine) Close() {
	m.Stop()
	m.Host.Close()
}

func dataFile(name string) string { return install.Layout{}.DataDir() + "/" + name }

func (m *machine) examine() evidence {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last.gone {
		return m.last
	}
	text, err := m.Try(fmt.Sprintf(`touch %[1]s; [ ! -e %[2]s ] || read -r seed <%[2]s || :; echo "$seed"; cat %[1]s`, marksFile, dataFile(install.KeyFile)))
	if err != nil {
		m.round.tb.Errorf("reading a machine's files: %v", err)
	}
	seed, marks, _ := strings.Cut(text, "\n")
	if pair, err := nkeys.FromSeed([]byte(seed)); err == nil {
		m.last.key, _ = pair.PublicKey()
	}
	m.last.marks = map[string]int{}
	for _, token := range strings.Fields(marks) {
		m.last.marks[token]++
	}
	return m.last
}

// run runs a script, unless the machine has gone, and reports whether it succeeded.
func (m *machine) run(script string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, err := m.Try(script)
	return err == nil
}

// signalMinion reports whether there was a minion to get the signal.
func (m *machine) signalMinion(signal string) bool {
	return m.run(`for process in /proc/[0-9]*; do
	if read -r name <$process/comm && [ "$name" = ` + install.Name + ` ]; then kill -` + signal + ` ${process#/proc/} && found=1; fi
done; [ "$found" ]`)
}

// harm returns what heals the minion, or nil if there is none to harm.
func (m *machine) harm(kind harm) (heal func()) {
	switch kind {
	case kill:
		m.mu.Lock()
		m.last.interrupted = true
		m.mu.Unlock()
		if m.signalMinion("KILL") {
			return func() {
				m.run("setsid /usr/local/bin/" + install.Name + " </dev/null >>" + dataFile(install.LogFile) + " 2>&1 &")
			}
		}
	case freeze:
		if m.signalMinion("STOP") {
			return func() { m.signalMinion("CONT") }
		}
	case partition:
		set := func(arrive bool) {
			for _, d := range m.round.daemons {
				d.reach(net.ParseIP(m.Addr), arrive)
			}
		}
		set(false)
		return func() { set(true) }
	}
	return nil
}

func (r *round) keepMinionLogs() {
	for _, m := range r.history.copy().machines {
		if text, err := m.Try("cat " + dataFile(install.LogFile)); err == nil {
			r.note(m.Name, "at %s has logged:\n%s", m.Addr, text)
		}
	}
}
