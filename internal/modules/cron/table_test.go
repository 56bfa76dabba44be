package cron

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/value"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

const bySalt = `0 1 * * * by hand
` + managedMark + `
MAILTO=""
# first line
# second SALT_CRON_IDENTIFIER:backup
17 3 * * mon /bin/backup  --all a=b
# SALT_CRON_IDENTIFIER:date > /tmp/now
#DISABLED#*/5 * * * * date > /tmp/now
* * * * * no identifier
# SALT_CRON_IDENTIFIER:start
@reboot start
`

func decode(t *testing.T, arguments string) (p presentParameters) {
	if err := value.Decode(executiontest.Map(t, arguments), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestACrontabInSaltsFormNeedsNoChange(t *testing.T) {
	ours := parse("0 1 * * * by hand\n")
	ours.addVariable("MAILTO", `MAILTO=""`)
	for _, arguments := range []string{
		`{name: "/bin/backup  --all a=b", identifier: backup, minute: "17:17", hour: 3, dayweek: MON, comment: "first line\nsecond"}`,
		`{name: date > /tmp/now, minute: "*/5", commented: true}`,
		`{name: no identifier, identifier: null}`,
		`{name: start, special: "@reboot"}`,
	} {
		if got := decode(t, arguments).change(parse(bySalt)); got != wasPresent {
			t.Errorf("%s is %s", arguments, got)
		}
		decode(t, arguments).change(ours)
	}
	if ours.String() != bySalt {
		t.Errorf("wrote\n%s", ours)
	}
}

func TestAJobIsSettledAfterOneChangeAndOtherLinesStay(t *testing.T) {
	lines := append(strings.Split(bySalt, "\n"), "# stray", "A = 1", "nonsense", "5\t4 * * *\ttabs")
	one := func(r *rapid.T, options ...string) string { return rapid.SampledFrom(options).Draw(r, "argument") }
	rapid.Check(t, func(r *rapid.T) {
		before := strings.Join(rapid.SliceOfN(rapid.SampledFrom(lines), 0, 10).Draw(r, "lines"), "\n")
		p := decode(t, "{name: "+one(r, "start", "tabs", "new")+one(r, "", ", identifier: backup", ", identifier: null")+
			one(r, "", ", minute: random", `, hour: "2:9"`, `, special: "@daily"`)+one(r, "", `, comment: "# a\n\nb "`, `, comment: ""`)+one(r, "", ", commented: true")+"}")
		first := parse(before)
		p.change(first)
		second := parse(first.String())
		if got := p.change(second); got != wasPresent || second.String() != first.String() {
			r.Fatalf("%s after\n%s", got, first)
		}
		for _, other := range []string{"by hand", "A = 1", "nonsense", "no identifier"} {
			if strings.Count(first.String(), other) < strings.Count(before, other) && p.identifier() != "backup" && p.identifier() != "start" {
				r.Fatalf("lost %q from\n%s", other, before)
			}
		}
	})
}

func FuzzParsingLosesNoLine(f *testing.F) {
	f.Add(bySalt)
	f.Fuzz(func(t *testing.T, text string) {
		if text = managedMark + "\n" + text + "\n"; parse(text).String() != text {
			t.Errorf("%q became %q", text, parse(text))
		}
	})
}
