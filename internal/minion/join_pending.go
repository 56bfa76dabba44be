package minion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// pendingRetry and up to a second more is how long a minion waits before it asks to be accepted again.
const pendingRetry = 2 * time.Second

// register gives a minion whatever it lacks of a key and a master's CA, and waits until the key is
// accepted or ctx ends. It does nothing for one that was given both.
func register(ctx context.Context, configured settings.Minion, log *zap.Logger) error {
	data := configured.DataDir()
	keyPath, caPath := filepath.Join(data, install.KeyFile), filepath.Join(data, install.CAFile)
	if notedID(data) == "" {
		if !isMissing(keyPath) && !isMissing(caPath) {
			return nil
		}
		if err := install.WritePrivate(filepath.Join(data, idFile), []byte(firstID(configured, saltDir)+"\n")); err != nil {
			return err
		}
	}
	key, err := ensureKey(keyPath)
	if err != nil {
		return err
	}
	r := registration{Config{Settings: withNotedID(configured), Key: key, Log: log}}
	log.Info("this minion's key", zap.String("id", r.Settings.ID), zap.String("fingerprint", fingerprintOfKey(key)))
	if err := r.pin(ctx, caPath); err != nil || ctx.Err() != nil {
		return err
	}
	return r.awaitAcceptance(ctx)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

type registration struct{ Config }

// pin reads the master's CA, or else keeps the first that it sees and that master_finger allows.
func (r *registration) pin(ctx context.Context, path string) (err error) {
	if !isMissing(path) {
		if r.CA, err = os.ReadFile(path); err != nil {
			return err
		}
		if err := r.checkFinger(); err != nil {
			return fmt.Errorf("%w; to trust another master than the one that was pinned, delete %s", err, path)
		}
		return nil
	}
	r.repeat(ctx, func(master string) (err error) {
		if r.CA, err = fetchCA(ctx, r.Settings, master); err != nil {
			return errors.New("cannot be reached: " + explain(err))
		}
		if err := r.checkFinger(); err != nil {
			return fmt.Errorf("is not trusted: %w", err)
		}
		return nil
	})
	if ctx.Err() == nil {
		r.Log.Info("pinned the master's CA; `natron key -F` must show the same", zap.Stringer("fingerprint", fingerprintOfCA(r.CA)))
		err = install.WritePrivate(path, r.CA)
	}
	return err
}

func (r *registration) checkFinger() error {
	wanted, set := r.Settings.Options.Get("master_finger")
	actual := fingerprintOfCA(r.CA).String()
	if !set || !value.Truthy(wanted) || strings.EqualFold(strings.TrimSpace(value.Text(wanted)), actual) {
		return nil
	}
	return value.Errorf(r.Settings.Options.Pos("master_finger"),
		"master_finger is not the master's fingerprint, %s: if it is that of a Salt master, replace it with the one that `natron key -F` shows", actual)
}

// awaitAcceptance returns at any outcome but a refusal. The link deals with the others, and a minion
// whose master is away still has work of its own.
func (r *registration) awaitAcceptance(ctx context.Context) error {
	l, err := newLink(r.Config)
	if err != nil {
		return err
	}
	r.repeat(ctx, func(master string) error {
		conn, err := dialMaster(ctx, r.Settings, master, l.options)
		if errors.Is(err, nats.ErrAuthorization) {
			return errors.New(notAccepted(r.Config))
		} else if err == nil {
			conn.Close()
		}
		return nil
	})
	return nil
}

// repeat tries each master in turn until one attempt succeeds or ctx ends.
func (r *registration) repeat(ctx context.Context, attempt func(master string) error) {
	var (
		lastLogged time.Time
		failures   = map[string]string{}
	)
	for {
		for _, master := range r.Settings.Masters {
			err := attempt(master)
			if err == nil || ctx.Err() != nil {
				return
			}
			if err.Error() != failures[master] || time.Since(lastLogged) > repeatLog {
				failures[master], lastLogged = err.Error(), time.Now()
				r.Log.Warn("waiting: the master at " + master + " " + err.Error())
			}
		}
		if process.Sleep(ctx, pendingRetry+rand.N(time.Second)) != nil {
			return
		}
	}
}
