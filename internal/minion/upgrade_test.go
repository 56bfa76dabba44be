package minion

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

const newBinary = "#!/bin/sh\n"

// onTrial returns a minion that has no connection, and whose new binary is staged.
func onTrial(t *testing.T, config Config) (*minion, context.Context) {
	dir := t.TempDir()
	config.Self = &install.Self{Binary: filepath.Join(dir, install.Name), ConfigDir: dir, DataDir: dir, OnTrial: true}
	testenv.Must(0, config.Self.Stage(t.Context(), strings.NewReader(newBinary), fmt.Sprintf("%x", sha256.Sum256([]byte(newBinary)))))
	ctx, finish := context.WithCancel(t.Context())
	t.Cleanup(finish)
	return &minion{link: &link{config: config}, finish: finish}, ctx
}

func TestATrialThatIsToldToStopUnstagesItself(t *testing.T) {
	stopping := make(chan struct{})
	m, ctx := onTrial(t, Config{Stopping: stopping, Log: zap.NewNop()})
	go m.standTrial(ctx)
	close(stopping)
	testenv.Eventually(t, "nothing is staged", func() bool { return len(testenv.Must(os.ReadDir(m.link.config.Self.DataDir))) == 0 })
}

func TestARecordThatCannotBeWrittenDoesNotEndAnUpgradedMinion(t *testing.T) {
	core, logged := observer.New(zap.WarnLevel)
	m, ctx := onTrial(t, Config{Log: zap.New(core)})
	self := m.link.config.Self
	testenv.Must(0, os.WriteFile(filepath.Join(self.ConfigDir, "minion.installed"), fmt.Appendf(nil, `{"version":1,"binary":%q}`, self.Binary), 0o600))
	testenv.Must(0, os.Mkdir(filepath.Join(self.ConfigDir, ".minion.installed.new"), 0o700))
	m.link.welcome.Store(&pb.Welcome{})
	if err := m.settle(ctx, install.Trial{}); err != nil || ctx.Err() != nil || logged.Len() != 1 {
		t.Errorf("settling: %v, with %v logged", err, logged.All())
	}
	if got := string(testenv.Must(os.ReadFile(self.Binary))); got != newBinary {
		t.Errorf("the binary is %q", got)
	}
}
