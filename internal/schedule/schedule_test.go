package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

const layout = "2006-01-02 15:04:05"

func parseText(text string) ([]*Job, []error) {
	return Parse(testenv.Must(value.ParseYAML("minion", []byte(text))).(*value.Map))
}

// simulation drives a timetable as a Keeper does, by clocks of its own.
type simulation struct {
	timetable
	now instant
}

func simulate(settings string, from time.Time, aligned bool) *simulation {
	jobs, mistakes := parseText("job: {function: test.ping, " + settings + "}")
	if mistakes != nil {
		panic(mistakes[0])
	}
	s := &simulation{timetable{aligned: aligned}, instant{wall: from}}
	s.set(jobs, s.now)
	return s
}

type started struct {
	Run
	at instant
}

func (s *simulation) pass(length time.Duration) (runs []started) {
	for end := s.now.uptime + length; ; {
		for _, run := range s.due(s.now) {
			runs = append(runs, started{run, s.now})
		}
		wait, ever := s.wait(s.now)
		if s.now.uptime == end {
			return runs
		} else if left := end - s.now.uptime; !ever || wait > left {
			wait = left
		} else if wait <= 0 {
			panic("the timetable spins")
		}
		s.now = instant{s.now.wall.Add(wait), s.now.uptime + wait}
	}
}

func shown(runs []started, layout string) string {
	var times []string
	for _, run := range runs {
		times = append(times, run.at.wall.Format(layout))
	}
	return strings.Join(times, ", ")
}

// friday is noon on 4 January 2030.
func friday() time.Time { return time.Date(2030, 1, 4, 12, 0, 0, 0, time.FixedZone("", 3600)) }

func TestEachWayOfTimingAJob(t *testing.T) {
	for settings, want := range map[string]string{
		"days: 1, hours: 6":                    "Sat 18:00, Mon 00:00",
		"minutes: 2400, run_on_start: True":    "Fri 12:00, Sun 04:00",
		"run_on_start: True":                   "Fri 12:00",
		"days: 1, enabled: False":              "",
		"days: 2, splay: {start: 60, end: 60}": "Sun 12:01",
		"cron: '30 4 * * 6-7'":                 "Sat 04:30, Sun 04:30",
		"cron: '30 4 * * sat-sun'":             "Sat 04:30, Sun 04:30",
		"cron: '0 0 * jan 7'":                  "Sun 00:00",
		"cron: '@weekly'":                      "Sun 00:00",
		"when: 5:00pm":                         "Fri 17:00, Sat 17:00, Sun 17:00",
		"when: 11:30":                          "Sat 11:30, Sun 11:30, Mon 11:30",
		"when: [Monday 5:00am, sat 12 AM, 2030-01-06 09:15, 2029-01-01]":  "Sat 00:00, Sun 09:15, Mon 05:00",
		"when: '2030-01-05T08:00:00Z'":                                    "Sat 09:00",
		"when: [1/5/2030 11:59pm, 'Jan 6, 2030', 7 january 2030 1am]":     "Sat 23:59, Sun 00:00, Mon 01:00",
		"once: '2030-01-05T08:00:00'":                                     "Sat 08:00",
		"once: 05/01/2030 08:00, once_fmt: '%d/%m/%Y %H:%M'":              "Sat 08:00",
		"once: '2030-01-04T11:59:00'":                                     "",
		"hours: 12, range: {start: 8:00am, end: 12:00pm}":                 "Sat 12:00, Sun 12:00, Mon 12:00",
		"hours: 12, range: {start: 8:00am, end: 5:00pm, invert: True}":    "Sat 00:00, Sun 00:00, Mon 00:00",
		"hours: 12, skip_during_range: {start: 10pm, end: 6am}":           "Sat 12:00, Sun 12:00, Mon 12:00",
		"days: 1, skip_during_range: {start: Saturday, end: Monday 6am}":  "Mon 12:00",
		"days: 1, range: {start: 2030-01-06, end: 2030-01-07}":            "Sun 12:00",
		"hours: 12, after: 2030-01-05 1pm, until: '2030-01-07T00:00:00'":  "Sun 00:00, Sun 12:00",
		"days: 2, metadata: {a: b}, jid_include: True, return_job: False": "Sun 12:00",
	} {
		if got := shown(simulate(settings, friday(), false).pass(3*day), "Mon 15:04"); got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

func TestAMistakeNamesItsLineAndStopsOnlyItsJob(t *testing.T) {
	for settings, want := range map[string]string{
		"minuts: 5":                          `"minutes"`,
		"seconds: 0":                         "at least a second",
		"days: .inf":                         "ten years",
		"hours: soon":                        "hours",
		"cron: '* * * *'":                    "five fields",
		"cron: '@every 1s'":                  "five fields",
		"cron: '0 0 30 2 *'":                 "no day that exists",
		"cron: '61 * * * *'":                 "61",
		"when: 31/12/2030":                   "2030-12-31",
		"when: teatime":                      "5:00pm",
		"once: tomorrow":                     "once_fmt",
		"splay: {start: 9, end: 1}":          "later end",
		"maxrunning: 0":                      "at least 1",
		"returner: mysql":                    "returner is not supported",
		"range: {start: 1pm}":                "a start and an end",
		"range: {start: 1pm, end: Monday}":   "both",
		"seconds: 5\n  cron: '* * * * *'":    "both cron and seconds",
		"until: 25:00":                       "until",
		"skip_explicit: [{time: something}]": "not supported",
	} {
		jobs, mistakes := parseText("good: {function: test.ping}\nbad:\n  function: test.ping\n  " + settings)
		if len(jobs) != 1 || len(mistakes) != 1 {
			t.Fatalf("%s: %d jobs, %v", settings, len(jobs), mistakes)
		}
		testenv.WantText(t, mistakes[0].Error(), "minion:4: the scheduled job bad: ", want)
	}
}

func TestSettingsOfTheWholeScheduleApplyAndSaltsOwnJobsDoNot(t *testing.T) {
	jobs, mistakes := parseText("{enabled: False, splay: 5, __mine_interval: {function: mine.update}, a: {function: a.b}, b: {function: a.b, splay: 9}}")
	if mistakes != nil || len(jobs) != 2 || jobs[0].Enabled || jobs[0].splay.most != 5*time.Second || jobs[1].splay.most != 9*time.Second {
		t.Errorf("%+v, %v", jobs, mistakes)
	}
}

func TestADailyJobRunsOnceOnTheDaysThatTheClocksChange(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/New_York", "America/Santiago"} {
		from := time.Date(2030, 1, 1, 12, 0, 0, 0, testenv.Must(time.LoadLocation(name)))
		for _, settings := range []string{"cron: '30 2 * * *'", "cron: '30 1 * * *'", "when: 2:30am", "when: 11:30pm", "cron: '@daily'"} {
			count, next := 0, simulate(settings, from, false).slots[0].calendar
			for at := next(from); at.Before(from.AddDate(1, 0, 0)); at = next(at) {
				count++
			}
			if count != 365 {
				t.Errorf("%s in %s: %d runs in a year", settings, name, count)
			}
		}
	}
}

func TestABoardThatBootsIn1970KeepsItsIntervalsAndWaitsWithItsCalendar(t *testing.T) {
	for settings, want := range map[string]string{
		"minutes: 50":                   "1970-01-01 00:50:00, 2030-01-04 12:40:00",
		"cron: '30 * * * *'":            "2030-01-04 12:30:00",
		"once: '2029-01-01T00:00:00'":   "",
		"minutes: 50, until: 2029-1-1":  "",
		"minutes: 50, after: 2029-01-1": "2030-01-04 12:40:00",
	} {
		s := simulate(settings, time.Unix(0, 0).UTC(), false)
		runs := s.pass(time.Hour)
		s.now.wall = friday()
		if got := shown(append(runs, s.pass(time.Hour)...), layout); got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

func TestNoJumpOfTheClockCausesABurstOrEndsTheRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		settings := rapid.SampledFrom([]string{"minutes: 20", "cron: '*/20 * * * *'", "cron: '*/20 * * * *', splay: 60"}).Draw(t, "settings")
		s := simulate(settings, friday(), rapid.Bool().Draw(t, "aligned"))
		var runs []started
		jumps := rapid.SliceOfN(rapid.OneOf(rapid.Int64Range(-9000, 9000), rapid.Int64Range(-1e7, 1e9)), 0, 5).Draw(t, "jumps")
		for _, jump := range jumps {
			runs = append(runs, s.pass(time.Duration(rapid.IntRange(0, 5000).Draw(t, "seconds"))*time.Second)...)
			s.now.wall = s.now.wall.Add(time.Duration(jump) * time.Second)
		}
		runs = append(runs, s.pass(resetLimit+time.Hour)...)
		if most := int(s.now.uptime/(20*time.Minute)) + 2*len(jumps) + 1; len(runs) > most || len(runs) == 0 {
			t.Fatalf("%d runs, and at most %d are due: %s", len(runs), most, shown(runs, layout))
		}
		for i, run := range runs {
			if late := run.at.wall.Sub(run.For); !run.For.IsZero() && (late < 0 || late > lateLimit+time.Minute) {
				t.Fatalf("the run for %v was at %v", run.For, run.at.wall)
			} else if run.For.IsZero() && run.at.uptime != time.Duration(i+1)*20*time.Minute {
				t.Fatalf("run %d was after %v", i, run.at.uptime)
			}
		}
	})
}

func TestAClockThatIsSetBackALittleRepeatsNoRun(t *testing.T) {
	s := simulate("when: 12:30", friday(), false)
	runs := s.pass(time.Hour)
	s.now.wall = friday()
	if got := shown(append(runs, s.pass(time.Hour)...), layout); got != "2030-01-04 12:30:00" {
		t.Error(got)
	}
}

func TestMastersThatStartApartAgreeOnEachRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := rapid.IntRange(60, 9000).Draw(t, "seconds")
		settings, lead := fmt.Sprint("splay: 30, seconds: ", seconds), time.Duration(rapid.Int64Range(0, 1e13).Draw(t, "lead"))
		known := map[int64]bool{}
		for _, run := range simulate(settings, friday().Add(-lead), true).pass(lead + 6*time.Hour) {
			known[run.For.UnixNano()] = true
		}
		for _, run := range simulate(settings, friday(), true).pass(5 * time.Hour) {
			if !known[run.For.UnixNano()] {
				t.Fatalf("only one has a run for %v", run.For)
			}
		}
	})
}

func TestAJobKeepsItsPlaceUnlessItsTimesChange(t *testing.T) {
	s := simulate("hours: 1, run_on_start: True", friday(), false)
	var runs []started
	for _, settings := range []string{"hours: 1, args: [new]", "hours: 1, args: [newer]", "minutes: 30"} {
		runs = append(runs, s.pass(40*time.Minute)...)
		jobs, _ := parseText("job: {function: test.ping, run_on_start: True, " + settings + "}")
		s.set(jobs, s.now)
	}
	if got := shown(append(runs, s.pass(40*time.Minute)...), "15:04"); got != "12:00, 13:00, 14:00, 14:30" {
		t.Error(got)
	}
}

func TestAnEmptyOrDisabledScheduleSetsNoTimer(t *testing.T) {
	for _, s := range []*simulation{{}, simulate("cron: '@daily', enabled: False", friday(), false)} {
		if wait, ever := s.wait(s.now); ever {
			t.Errorf("it wakes after %v", wait)
		}
	}
}

func FuzzScheduleIsRefusedOrRuns(f *testing.F) {
	for _, seed := range []string{
		"cron: '*/5 1-3 * * 5-7'", "cron: 'TZ=x * * * *'", "when: [Monday 5pm, '2030-01-04T13:00:00Z']", "once: '30', once_fmt: '%y'",
		"seconds: 90, splay: {start: 1, end: 2}, range: {start: 1pm, end: 2am}, until: 2031-1-1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(_ *testing.T, settings string) {
		parsed, _ := value.ParseYAML("minion", []byte("job: {function: a.b, "+settings+"}"))
		schedule, _ := parsed.(*value.Map)
		jobs, _ := Parse(schedule)
		s := &simulation{now: instant{wall: friday()}}
		s.set(jobs, s.now)
		s.pass(time.Hour)
	})
}
