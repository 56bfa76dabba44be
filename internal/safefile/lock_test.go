package safefile_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestLockWaitsForItsHolderUnlessToldNotToOrOutOfPatience(t *testing.T) {
	path, refusal := filepath.Join(t.TempDir(), "new", "lock"), errors.New("will not wait")
	refuse := func() error { return refusal }
	held := testenv.Must(safefile.Lock(t.Context(), path, time.Minute, refuse))
	if _, err := safefile.Lock(t.Context(), path, time.Minute, refuse); !errors.Is(err, refusal) {
		t.Errorf("told not to wait: %v", err)
	}
	_, err := safefile.Lock(t.Context(), path, 30*time.Millisecond, nil)
	testenv.WantText(t, fmt.Sprint(err), path, "30ms")
	testenv.Must(safefile.Lock(t.Context(), path, time.Minute, held.Close)).Close()
}
