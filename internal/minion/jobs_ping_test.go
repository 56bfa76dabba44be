package minion

import (
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestDamagedGrainsStopEveryJobButAPing(t *testing.T) {
	configured := settings.Minion{RootDir: t.TempDir()}
	testenv.Must(0, os.MkdirAll(configured.DataDir(), 0o700))
	testenv.Must(0, os.WriteFile(filepath.Join(configured.DataDir(), "grains"), []byte("{"), 0o600))
	m := &minion{link: &link{config: Config{Settings: configured, Table: modules.All(), Log: zap.NewNop()}}, cache: fileserver.NewCache(configured.DataDir())}
	for function, want := range map[string]string{ping: "True", "test.true": "cannot read the stored grains"} {
		testenv.WantText(t, value.Text(m.call(t.Context(), &runningJob{Job: &pb.Job{Fun: function}}, "").Value), want)
	}
}
