package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// reading is what a clock in t's zone shows, written as a time in UTC. A zone's readings skip or
// repeat an hour twice a year, and UTC does not.
func reading(t time.Time) time.Time { return withZone(t, time.UTC) }

func withZone(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

// byReading follows a calendar of readings, so that each gives one run when the clocks change.
func byReading(next calendar) calendar {
	return func(after time.Time) time.Time {
		for shown := next(reading(after)); !shown.IsZero(); shown = next(shown) {
			if at := withZone(shown, after.Location()); at.After(after) {
				return at
			}
		}
		return time.Time{}
	}
}

func readCron(text string) (calendar, error) {
	fields := strings.Fields(strings.ToLower(text))
	if named := len(fields) == 1 && fields[0][0] == '@'; !named && len(fields) != 5 {
		return nil, errors.New("it takes five fields, as in '*/15 * * * *', or a name such as @daily")
	} else if !named {
		fields[4] = sundayAsZero(fields[4])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok || spec.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("it names no day that exists")
	}
	if allDay := uint64(1<<24 - 1); spec.Hour&allDay == allDay {
		// What runs every hour runs in the repeated one too.
		return spec.Next, nil
	}
	return byReading(spec.Next), nil
}

// sundayAsZero rewrites a Sunday that ends the week, which Salt's cron has and the parser lacks.
func sundayAsZero(field string) string {
	isSunday := func(day string) bool { return day == "7" || day == "0" || day == "sun" }
	items := strings.Split(field, ",")
	for i, item := range items {
		switch from, to, isRange := strings.Cut(item, "-"); {
		case item == "7" || from == "7" && to == "7":
			items[i] = "0"
		case isRange && (to == "7" || isSunday(to) && !isSunday(from)):
			items[i] = from + "-6,0"
		}
	}
	return strings.Join(items, ",")
}

// moment is a time of each day, a time of each week, or one date.
type moment struct {
	// period is zero for a date.
	period time.Duration
	// at is a reading, and for a period any one of them. With zoned it is an instant.
	at    time.Time
	zoned bool
}

// readMoment takes the spellings of Salt's manual, and ISO 8601.
func readMoment(text string) (moment, error) {
	words := strings.Fields(strings.ToUpper(text))
	if at, err := time.Parse(time.RFC3339, strings.Join(words, "T")); err == nil {
		return moment{at: at, zoned: true}, nil
	}
	sunday := time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC)
	m, clock := moment{period: day, at: sunday}, words
	if len(words) > 0 {
		if date, rest, ok := cutDate(words); ok {
			m, clock = moment{at: date}, rest
		}
		for weekday := range time.Weekday(7) {
			if name := strings.TrimSuffix(words[0], ","); len(name) >= 3 && strings.HasPrefix(strings.ToUpper(weekday.String()), name) {
				m, clock = moment{period: 7 * day, at: sunday.AddDate(0, 0, int(weekday))}, words[1:]
			}
		}
	}
	joined := strings.Join(clock, "")
	if joined == "" && m.period != day {
		return m, nil
	}
	for _, layout := range []string{"15:04", "15:04:05", "3PM", "3:04PM", "3:04:05PM"} {
		if parsed, err := time.Parse(layout, joined); err == nil {
			m.at = m.at.Add(parsed.Sub(parsed.Truncate(day)))
			return m, nil
		}
	}
	return m, fmt.Errorf("%.60s is not a time such as '5:00pm', '17:00', 'Monday 5:00pm' or '2030-12-31 17:00'", strconv.Quote(text))
}

// cutDate reads the date with which some words begin. With slashes the month comes first, as in Salt.
func cutDate(words []string) (date time.Time, rest []string, ok bool) {
	if first, clock, joined := strings.Cut(words[0], "T"); joined && strings.Contains(first, "-") {
		words = append([]string{first, clock}, words[1:]...)
	}
	for _, layout := range []string{"2006-1-2", "2006/1/2", "1/2/2006", "2 Jan 2006", "Jan 2 2006", "2 January 2006", "January 2 2006"} {
		length := min(len(words), strings.Count(layout, " ")+1)
		if date, err := time.Parse(layout, strings.ReplaceAll(strings.Join(words[:length], " "), ",", "")); err == nil {
			return date, words[length:], true
		}
	}
	return time.Time{}, nil, false
}

func (m moment) next(after time.Time) time.Time {
	if m.period > 0 {
		return byReading(func(shown time.Time) time.Time {
			return shown.Add(m.period - (m.position(shown)-m.position(m.at)+m.period)%m.period)
		})(after)
	}
	if at := m.in(after.Location()); at.After(after) {
		return at
	}
	return time.Time{}
}

func (m moment) in(zone *time.Location) time.Time {
	if m.zoned {
		return m.at.In(zone)
	}
	return withZone(m.at, zone)
}

// position is how far a reading is into its day, or into its week, which begins on Monday.
func (m moment) position(shown time.Time) time.Duration { return shown.Sub(shown.Truncate(m.period)) }

// reached reports whether the moment has come: today, this week or ever.
func (m moment) reached(now time.Time) bool {
	if m.period > 0 {
		return m.position(reading(now)) >= m.position(m.at)
	}
	return !now.Before(m.in(now.Location()))
}

func readWhen(texts []string) (calendar, error) {
	var moments []moment
	for _, text := range texts {
		read, err := readMoment(text)
		if err != nil {
			return nil, err
		}
		moments = append(moments, read)
	}
	return func(after time.Time) (first time.Time) {
		for _, m := range moments {
			if at := m.next(after); !at.IsZero() && (first.IsZero() || at.Before(first)) {
				first = at
			}
		}
		return first
	}, nil
}

func readOnce(text, format string) (calendar, error) {
	format = cmp.Or(format, "%Y-%m-%dT%H:%M:%S")
	layout := strings.NewReplacer("%Y", "2006", "%y", "06", "%m", "1", "%b", "Jan", "%B", "January", "%d", "2",
		"%H", "15", "%I", "3", "%p", "PM", "%M", "4", "%S", "5").Replace(format)
	at, err := time.Parse(layout, strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("it does not fit the format %.60s; once_fmt can set another, with %%Y, %%y, %%m, %%b, %%B, %%d, %%H, %%I, %%p, %%M and %%S", format)
	}
	return moment{at: at}.next, nil
}

// span is a stretch of each day, of each week, or between two dates.
type span struct {
	Start  string `salt:"start"`
	End    string `salt:"end"`
	Invert bool   `salt:"invert"`
}

// read returns whether the span holds a time. It may run past midnight.
func (s span) read() (func(time.Time) bool, error) {
	if slices.Contains([]string{s.Start, s.End}, "") {
		return nil, errors.New("it needs a start and an end")
	}
	start, err := readMoment(s.Start)
	if err != nil {
		return nil, err
	}
	end, err := readMoment(s.End)
	if err != nil {
		return nil, err
	}
	if start.period != end.period {
		return nil, errors.New("the start and the end must both be times of day, both name a weekday, or both be dates")
	}
	if start.period == 0 && !end.at.After(start.at) {
		return nil, errors.New("the end must come after the start")
	}
	// The last second belongs to the span.
	end.at = end.at.Add(time.Second)
	wraps := start.period > 0 && end.position(end.at) <= start.position(start.at)
	return func(now time.Time) bool {
		started, ended := start.reached(now), end.reached(now)
		return (started && !ended || wraps && (started || !ended)) != s.Invert
	}, nil
}
