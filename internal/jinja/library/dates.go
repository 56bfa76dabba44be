package library

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func formatDate(c *call) value.Value {
	moment := time.Now()
	if !python.IsNone(c.Self) {
		seconds, ok := parsedFloat(c.Self)
		if !ok || !(math.Abs(seconds) < 2e11) {
			panic(python.Failf("%s needs None, for now, or the seconds since 1970", c.Name))
		}
		moment = time.UnixMicro(int64(math.RoundToEven(seconds * 1e6)))
	}
	return value.String(strftime(c, moment, c.TextArg("format")))
}

func strftime(c *call, t time.Time, format string) string {
	out := c.Builder()
	for {
		before, after, _ := strings.Cut(format, "%")
		directive := strings.TrimPrefix(after, "-")
		if directive == "" {
			out.Add(format)
			return out.String()
		}
		text := dateField(c, t, directive[0])
		if directive != after && len(text) > 1 {
			text = strings.TrimLeft(text[:len(text)-1], "0 ") + text[len(text)-1:]
		}
		out.Add(before, text)
		format = directive[1:]
	}
}

// dateField is one directive of C's strftime. Salt's dates have no time zone, so %z and %Z are empty.
func dateField(c *call, t time.Time, letter byte) string {
	if i := strings.IndexByte("aAbhBdeHIjmMpPSyYzZ", letter); i >= 0 {
		return t.Format([...]string{"Mon", "Monday", "Jan", "Jan", "January", "02", "_2", "15", "03", "002", "01", "04", "PM", "pm", "05", "06", "2006", "", ""}[i])
	}
	if i := strings.IndexByte("cDxFrRTX", letter); i >= 0 {
		return strftime(c, t, [...]string{"%a %b %e %T %Y", "%m/%d/%y", "%D", "%Y-%m-%d", "%I:%M:%S %p", "%H:%M", "%H:%M:%S", "%T"}[i])
	}
	if i := strings.IndexByte("nt%", letter); i >= 0 {
		return "\n\t%"[i : i+1]
	}
	isoYear, isoWeek := t.ISOWeek()
	weekday, sinceMonday := int(t.Weekday()), (int(t.Weekday())+6)%7
	if i := strings.IndexByte("CfGgklUVWuw", letter); i >= 0 {
		number := [...]int{
			t.Year() / 100, t.Nanosecond() / 1000, isoYear, isoYear % 100, t.Hour(), (t.Hour()+11)%12 + 1,
			(t.YearDay() + 6 - weekday) / 7, isoWeek, (t.YearDay() + 6 - sinceMonday) / 7, sinceMonday + 1, weekday,
		}[i]
		return fmt.Sprintf([...]string{"%02d", "%06d", "%d", "%02d", "%2d", "%2d", "%02d", "%02d", "%02d", "%d", "%d"}[i], number)
	}
	if letter == 's' {
		return strconv.FormatInt(t.Unix(), 10)
	}
	return string([]byte{'%', letter})
}
