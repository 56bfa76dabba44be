package mine_test

import (
	"testing"

	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestMinionWithoutAMasterFindsOnlyItsOwnMine(t *testing.T) {
	host := executiontest.New(t, executiontest.Options{})
	host.ID, host.Table = "web1", modules.All()
	host.Options = executiontest.Map(t, "mine_functions: {test.ping: [], greeting: [{mine_function: test.echo}, hello]}")
	for want, words := range map[string][]string{
		"{'web1': True}":    {"*", "test.ping"},
		"{'web1': 'hello'}": {"L@web1", "greeting", "compound"},
		"{}":                {"db*", "test.ping"},
	} {
		if got := value.Repr(testenv.Must(executiontest.Call(t, host, "mine.get", words...))); got != want {
			t.Errorf("%v: %s", words, got)
		}
	}
}
