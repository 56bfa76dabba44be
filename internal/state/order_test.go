package state_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// randomTree draws states whose requisites follow a hidden order, so that there is no cycle. Each
// pair in before is two IDs, of which the first must run earlier.
func randomTree(t *rapid.T) (sls string, count int, before [][2]string) {
	count = rapid.IntRange(1, 12).Draw(t, "count")
	arguments := make([]map[string][]string, count)
	for later := range count {
		arguments[later] = map[string][]string{}
		for earlier := range later {
			if rapid.IntRange(0, 3).Draw(t, "linked") > 0 {
				continue
			}
			requisite := rapid.SampledFrom(strings.Fields(`require require_any watch watch_any onchanges onchanges_any
				onfail onfail_any onfail_all require_in watch_in onchanges_in onfail_in`)).Draw(t, "requisite")
			owner, other := later, earlier
			if strings.HasSuffix(requisite, "_in") {
				owner, other = earlier, later
			}
			form := rapid.SampledFrom([]string{"s%d", "test: s%d", "id: s%d", "test: name%d", "test: n*e%d"}).Draw(t, "form")
			arguments[owner][requisite] = append(arguments[owner][requisite], fmt.Sprintf(form, other))
			before = append(before, [2]string{fmt.Sprint("s", earlier), fmt.Sprint("s", later)})
		}
	}
	var blocks []string
	for i := range count {
		function := rapid.SampledFrom([]string{"nop", "succeed_with_changes", "fail_without_changes"}).Draw(t, "function")
		order := rapid.SampledFrom([]string{"", "", "order: 1", "order: last", "order: -2"}).Draw(t, "order")
		block := fmt.Sprintf("s%d:\n  test.%s:\n    - name: name%d\n    - %s\n", i, function, i, order)
		for requisite, targets := range arguments[i] {
			block += fmt.Sprintf("    - %s: [%s]\n", requisite, strings.Join(targets, ", "))
		}
		blocks = append(blocks, block)
	}
	return strings.Join(rapid.Permutation(blocks).Draw(t, "written"), ""), count, before
}

func TestEveryStateRunsOnceAfterItsRequisitesAndAlwaysInOneOrder(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	rapid.Check(t, func(rt *rapid.T) {
		sls, count, before := randomTree(rt)
		host := newHost(t, map[string]string{"main.sls": sls})
		ran := apply(t, host, "main").ids()
		if len(ran) != count {
			rt.Fatalf("ran %v of\n%s", ran, sls)
		}
		for _, pair := range before {
			if slices.Index(ran, pair[0]) > slices.Index(ran, pair[1]) {
				rt.Fatalf("%s ran after %s in %v:\n%s", pair[0], pair[1], ran, sls)
			}
		}
		for _, words := range [][]string{{"main"}, {"main", "test=True"}} {
			if again := apply(t, host, words...).ids(); !slices.Equal(ran, again) {
				rt.Fatalf("ran %v, then %v:\n%s", ran, again, sls)
			}
		}
	})
}

func TestCostGrowsLinearlyEvenWhenAllRequireALargeSLS(t *testing.T) {
	allocations := func(count int) float64 {
		var base, main strings.Builder
		main.WriteString("include: [base]\n")
		for i := range count {
			fmt.Fprintf(&base, "b%d: test.nop\n", i)
			fmt.Fprintf(&main, "m%d: {test.nop: [require: [sls: base, test: 'b*'], require_in: [last]]}\n", i)
		}
		host := newHost(t, map[string]string{"base.sls": base.String(), "main.sls": main.String() + "last: test.nop\n"})
		return testing.AllocsPerRun(1, func() {
			if ran := apply(t, host, "main"); ran.Retcode != 0 || len(ran.ids()) != 2*count+1 {
				t.Fatalf("code %d, %d states", ran.Retcode, len(ran.ids()))
			}
		})
	}
	if few, many := allocations(100), allocations(1000); many > 12*few {
		t.Errorf("%v allocations for 100 states, and %v for 1,000", few, many)
	}
}
