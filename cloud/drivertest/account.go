// Package drivertest holds the suite that every driver passes, and a small stand-in for the
// lifecycle with which a driver's own tests make and delete machines.
package drivertest

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// SettingsFile is the file name in the positions of Settings.
const SettingsFile = "profile"

// Account is an open driver, used by a new installation.
type Account struct {
	cloud.Driver
	Installation string
	LoginKey     ssh.Signer
	// Poll is the pause between two looks, and Patience the longest wait for anything.
	Poll, Patience time.Duration

	tb       testing.TB
	provider *value.Map
}

// Settings parses YAML.
func Settings(tb testing.TB, text string) *value.Map {
	tb.Helper()
	parsed, err := value.ParseYAML(SettingsFile, []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	settings, _ := parsed.(*value.Map)
	return settings.Clone()
}

// Environment returns one with empty folders, whose only variables are the given NAME=VALUE.
func Environment(tb testing.TB, variables ...string) cloud.Environment {
	return cloud.Environment{
		ConfigDir: tb.TempDir(), DataDir: tb.TempDir(), Accounts: new(cloud.Accounts),
		Getenv: func(name string) (string, bool) {
			for _, variable := range variables {
				if text, ok := strings.CutPrefix(variable, name+"="); ok {
					return text, true
				}
			}
			return "", false
		},
	}
}

// Open opens a driver for a provider's settings, in YAML.
func Open(tb testing.TB, kind cloud.Kind, provider string, env cloud.Environment) *Account {
	tb.Helper()
	a := &Account{tb: tb, provider: Settings(tb, provider), Installation: newID(), LoginKey: NewKey(tb), Poll: 5 * time.Millisecond, Patience: time.Minute}
	var err error
	if a.Driver, err = kind.Open(a.provider, env); err != nil {
		tb.Fatal(err)
	}
	return a
}

// NewKey returns a new Ed25519 key.
func NewKey(tb testing.TB) ssh.Signer {
	_, private, _ := ed25519.GenerateKey(nil) // never fails
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		tb.Fatal(err)
	}
	return signer
}

// Line returns a key as a line of authorized_keys, with no newline.
func Line(key ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
}

func newID() string {
	id := make([]byte, 8)
	_, _ = rand.Read(id) // never fails
	return hex.EncodeToString(id)
}

// Order returns the order for a new machine, with a profile's YAML laid over the provider's.
func (a *Account) Order(name, profile string) cloud.Order {
	a.tb.Helper()
	return cloud.Order{
		Name: name, Owner: cloud.Owner{Installation: a.Installation, CreateID: newID()},
		Settings: value.Merge(a.provider, Settings(a.tb, profile)), LoginKey: a.LoginKey.PublicKey(),
	}
}

// Plan resolves a profile.
func (a *Account) Plan(profile string) (*pb.Plan, error) {
	a.tb.Helper()
	return a.Resolve(a.tb.Context(), a.Order("web-1", profile))
}

// errNotYet is what a check returns to be called again.
var errNotYet = errors.New("not yet")

// retry calls a step until it returns none of errNotYet, ErrBusy and some other errors.
// It has a context of its own, so that it works in a test's clean-up too.
func (a *Account) retry(step func(context.Context) error, passing ...error) error {
	ctx, cancel := context.WithTimeout(context.Background(), a.Patience)
	defer cancel()
	for {
		err := step(ctx)
		again := slices.ContainsFunc(append(passing, errNotYet, cloud.ErrBusy), func(target error) bool { return errors.Is(err, target) })
		if !again || ctx.Err() != nil {
			return err
		}
		time.Sleep(a.Poll)
	}
}

func (a *Account) must(what string, step func(context.Context) error, passing ...error) {
	a.tb.Helper()
	if err := a.retry(step, passing...); err != nil {
		a.tb.Fatalf("%s: %v", what, err)
	}
}
