package file

import (
	"fmt"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

func TestCrashInWorkSideBySideIsAnError(t *testing.T) {
	err := sideBySide(t.Context(), 4, 100, func(i int) error { panic(fmt.Sprint("file ", i)) })
	testenv.WantText(t, fmt.Sprint(err), "crashed: file ")
}
