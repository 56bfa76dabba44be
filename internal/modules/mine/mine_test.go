package mine_test

import (
	"fmt"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestMinionWithoutAMasterFindsOnlyItsOwnMineAndOneWithAMasterIsRefused(t *testing.T) {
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
	host.Master = struct{ execution.Master }{}
	_, err := executiontest.Call(t, host, "mine.get", "*", "test.ping")
	testenv.WantText(t, fmt.Sprint(err), "mine.get", "keeps no mine")
}
