package minion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// joining is one run of `natron-minion join`. Until the master has accepted the new key, whatever
// minion the host has is left as it is.
type joining struct {
	master, id string
	replace    bool
	patience   time.Duration
	token      bus.JoinToken
	layout     install.Layout

	// configured is the host's present settings, under the new id.
	configured settings.Minion
	ca         []byte
	key        nkeys.KeyPair
	// replacing is true if the host has a minion of another identity.
	replacing bool
	// answers is what the master last said of the minion with the key.
	answers bool
	notices []string
}

func (j *joining) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{j.surveyHost, j.checkMaster, j.enrol, j.install, j.awaitMinion} {
		ctx, cancel := context.WithTimeout(ctx, j.patience)
		err := step(ctx)
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// surveyHost chooses the id, and keeps the host's key if it has that id and this master or none yet.
func (j *joining) surveyHost(context.Context) error {
	present, err := settings.LoadMinion(j.layout.ConfigDir())
	if err != nil {
		return err
	}
	present = withNotedID(present)
	host, _ := os.Hostname() // LoadMinion has read it, or needs none.
	if record, err := j.layout.Record(); err == nil && record.Host != host {
		// The installed minion's id may be that of the host whose disk this one has a copy of.
		j.id = cmp.Or(j.id, host)
	}
	j.id = cmp.Or(j.id, firstID(present, saltDir))
	j.configured = withID(present, j.id)

	key, damage := readKey(filepath.Join(present.DataDir(), install.KeyFile))
	pinned, _ := os.ReadFile(filepath.Join(present.DataDir(), install.CAFile)) // It may not have met a master.
	var conflict string
	switch {
	case errors.Is(damage, fs.ErrNotExist):
		return nil
	case damage != nil:
		conflict = "a minion whose key cannot be used (" + damage.Error() + ")"
	case pinned != nil && fingerprintOfCA(pinned) != j.token.CA:
		conflict = "the minion " + present.ID + ", of another master"
	case present.ID != j.id:
		conflict = fmt.Sprintf("the minion %[1]s, which --id %[1]s would keep", present.ID)
	default:
		j.key = key
		return nil
	}
	if j.replacing = true; !j.replace {
		return fmt.Errorf("this host already has %s; add --replace to put %s in its place, with a new key", conflict, j.id)
	}
	return nil
}

// checkMaster comes before the token is shown to anyone.
func (j *joining) checkMaster(ctx context.Context) error {
	err := keepTrying(ctx, func() (err error) {
		j.ca, err = fetchCA(ctx, j.configured, j.master)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot reach a master at %s: %s", j.master, explain(err))
	}
	if shown := fingerprintOfCA(j.ca); shown != j.token.CA {
		return fmt.Errorf("the master at %s is not the one that made the token, so the token was not sent: its fingerprint is %s, and the token's is %s",
			j.master, shown, j.token.CA)
	}
	return nil
}

// stagedKey names the file that keeps a new key from before it is first shown until it is installed.
// A rerun finds it, and so loses no token whose use went unconfirmed.
func (j *joining) stagedKey() string {
	purpose := bus.FingerprintOf(j.id + " " + j.token.CA.String())
	return fmt.Sprintf("%s%x.key", install.JoiningPrefix, purpose[:8])
}

func (j *joining) enrol(ctx context.Context) (err error) {
	if j.key == nil {
		if j.key, err = ensureKey(filepath.Join(j.layout.DataDir(), j.stagedKey())); err != nil {
			return err
		}
	}
	err = keepTrying(ctx, func() error { return j.ask(ctx) })
	switch _, refused := errors.AsType[*rpc.Error](err); {
	case refused:
		j.layout.Discard(j.stagedKey())
		return fmt.Errorf("the master refused %s: %w", j.id, err)
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("the master refused %s: either it is too busy, or it has forgotten the token, which then expired over a week ago; its log says which", j.id)
	case err != nil:
		return fmt.Errorf("the master at %s did not answer: %s; it is safe to run this again", j.master, explain(err))
	}
	return nil
}

// ask logs in with the key and the token, and learns whether the minion answers, or why it is refused.
func (j *joining) ask(ctx context.Context) error {
	l, err := newLink(Config{Settings: settings.Minion{ID: j.id, Masters: []string{j.master}}, Key: j.key, CA: j.ca})
	if err != nil {
		return err
	}
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := dialMaster(ctx, j.configured, j.master, append(l.options, nats.Token(j.token.Text()), quiet))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var status pb.JoinStatus
	err = rpc.Caller{Conn: conn, Principal: bus.Joiner{Minion: l.address}}.Call(ctx, "", &pb.JoinQuestion{}, &status)
	j.answers = status.GetAnswers()
	return err
}

func (j *joining) install(context.Context) error {
	checksum, err := install.OwnSHA256()
	if err != nil {
		return err
	}
	// A repeat leaves a working minion and its jobs alone.
	record, _ := j.layout.Record()
	if j.answers && record.SHA256 == checksum && slices.Contains(j.configured.Masters, j.master) {
		return nil
	}
	config, err := j.newConfig()
	if err != nil {
		return err
	}
	seed, _ := j.key.Seed() // A key that was made or parsed has both halves.
	public, _ := j.key.PublicKey()
	result, err := install.Install(install.Request{
		ID: j.id, PublicKey: public, Config: config, Key: append(seed, '\n'), CA: j.ca, SHA256: checksum, Replace: j.replacing,
	})
	if err != nil {
		return fmt.Errorf("the key of %s is accepted, but its minion was not installed: %w; mend that and run this again, with the same token", j.id, err)
	}
	j.layout.Discard(j.stagedKey())
	j.answers, j.notices = false, result.Notices
	return nil
}

// newConfig keeps the settings in the minion's file. Of a replaced minion's, only its way out to the
// network stays.
func (j *joining) newConfig() ([]byte, error) {
	old, err := value.ReadYAML(j.layout.ConfigPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	config := value.NewMap()
	for _, setting := range old.View() {
		if setting.KeyText() != "append_domain" && (!j.replacing || install.IsProxySetting(setting)) {
			config.SetEntry(setting)
		}
	}
	if !slices.Contains(j.configured.Masters, j.master) || j.replacing {
		config.Set("master", value.String(j.master))
	} else {
		config.Set("master", value.Strings(j.configured.Masters))
	}
	return value.EncodeYAML(config), nil
}

func (j *joining) awaitMinion(ctx context.Context) error {
	err := keepTrying(ctx, func() error {
		if j.answers {
			return nil
		}
		if err := j.ask(ctx); err != nil || j.answers {
			return err
		}
		return errors.New("it has not connected")
	})
	if err != nil {
		return fmt.Errorf("%s is accepted and installed, but did not answer within %v: %s; run `natron-minion diagnose`, and look at the minion's log",
			j.id, j.patience, explain(err))
	}
	return nil
}

// keepTrying repeats an attempt until it succeeds, the master refuses it with a reason, or ctx ends.
func keepTrying(ctx context.Context, attempt func() error) error {
	var last error
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, pendingRetry) {
		err := attempt()
		if _, refused := errors.AsType[*rpc.Error](err); err == nil || refused {
			return err
		}
		// An attempt that the deadline cut short says less than the one before.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if process.Sleep(ctx, wait) != nil {
			return last
		}
	}
}
