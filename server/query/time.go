package query

import (
	"context"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the primary's zone may be unknown to the relay's host

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/server/result"
)

// SystemOffsetVariable holds how many seconds the primary's SYSTEM time zone is
// ahead of UTC. Its name alone, such as CST, would be ambiguous.
const SystemOffsetVariable = "relay_source_utc_offset"

// Time evaluates an argument that is a date and time in the session's zone.
func (s *Session) Time(ctx context.Context, expression Expression, parameters []result.Value) (time.Time, error) {
	e := s.evaluator(ctx, expression.markers, parameters)
	value, err := e.eval(expression.node)
	if err != nil {
		return time.Time{}, err
	}
	zone, err := e.zone()
	if err != nil {
		return time.Time{}, err
	}
	t, ok := parseDatetime(value.Text, zone)
	if !ok {
		return t, result.Errorf(mysql.ER_WRONG_ARGUMENTS, "Incorrect datetime value '%.64s'; write it as '2027-01-31 23:59:00'", value.Text)
	}
	return t, nil
}

func (e *evaluator) zone() (*time.Location, error) {
	name, err := e.system("time_zone", false)
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(name.Text, "SYSTEM") {
		offset, err := e.session.Globals.Variable(e.ctx, SystemOffsetVariable)
		return time.FixedZone("", int(Number(result.String(offset.Value)))), err
	}
	if offset, ok := result.ParseTime(name.Text); ok {
		return time.FixedZone("", int(offset/time.Second)), nil
	}
	zone, err := time.LoadLocation(name.Text)
	if err != nil {
		return nil, result.Errorf(mysql.ER_UNKNOWN_TIME_ZONE, "Unknown or incorrect time zone: '%.64s'", name.Text)
	}
	return zone, nil
}

func parseDatetime(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range []string{"2006-1-2 15:4:5", "2006-1-2T15:4:5", "2006-1-2 15:4", "2006-1-2", "20060102150405", "20060102"} {
		if t, err := time.ParseInLocation(layout, strings.TrimSpace(text), zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func (e *evaluator) timeFunction(f signature, args []result.Value) (result.Value, error) {
	switch f {
	case signature{"unix_timestamp", 0}:
		return result.Signed(e.now.Unix()), nil
	case signature{"utc_timestamp", 0}:
		return result.Timestamp(e.now.UTC()), nil
	case signature{"now", 0}, signature{"current_timestamp", 0}, signature{"sysdate", 0}, signature{"localtimestamp", 0},
		signature{"curdate", 0}, signature{"current_date", 0}:
		zone, err := e.zone()
		if err != nil {
			return null, err
		}
		if f.name == "curdate" || f.name == "current_date" {
			return result.String(e.now.In(zone).Format(time.DateOnly)), nil
		}
		return result.Timestamp(e.now.In(zone)), nil
	case signature{"date", 1}, signature{"time_to_sec", 1}, signature{"timediff", 2},
		signature{"date_add", 3}, signature{"date_sub", 3}, signature{"adddate", 3}, signature{"subdate", 3}:
		if slices.Contains(args, null) {
			return null, nil
		}
		return timeArithmetic(f.name, args)
	default:
		return null, ErrNeedsPrimary
	}
}

// timeArithmetic leaves the forms of time that it cannot read to the primary.
func timeArithmetic(name string, args []result.Value) (result.Value, error) {
	if d, ok := result.ParseTime(args[0].Text); ok && name == "time_to_sec" {
		return result.Signed(int64(d / time.Second)), nil
	}
	t, ok := parseDatetime(args[0].Text, time.UTC)
	switch {
	case !ok || name == "time_to_sec":
	case name == "date":
		return result.String(t.Format(time.DateOnly)), nil
	case name == "timediff":
		const longest = 839*time.Hour - time.Second
		if u, ok := parseDatetime(args[1].Text, time.UTC); ok {
			return result.Duration(max(-longest, min(t.Sub(u), longest))), nil
		}
	default:
		const most = 1 << 32
		n := Number(args[1])
		if strings.Contains(name, "sub") {
			n = -n
		}
		if n > -most && n < most && n == float64(int(n)) {
			sum, err := addInterval(t, int(n), args[2].Text)
			if unit := args[2].Text; !sum.IsNull() && isDate(args[0].Text) && unitSeconds[unit]%unitSeconds["DAY"] == 0 {
				sum = result.String(sum.Text[:len(time.DateOnly)]) // whole days keep a date a date
			}
			return sum, err
		}
	}
	return null, ErrNeedsPrimary
}

func isDate(datetime string) bool { return len(strings.TrimSpace(datetime)) <= len(time.DateOnly) }

var (
	unitSeconds = map[string]int64{"SECOND": 1, "MINUTE": 60, "HOUR": 3600, "DAY": 86400, "WEEK": 7 * 86400}
	unitMonths  = map[string]int{"MONTH": 1, "QUARTER": 3, "YEAR": 12}
)

func addInterval(t time.Time, n int, unit string) (result.Value, error) {
	switch {
	case unitSeconds[unit] != 0:
		t = time.Unix(t.Unix()+int64(n)*unitSeconds[unit], 0).UTC()
	case unitMonths[unit] != 0:
		day := t.Day()
		if t = t.AddDate(0, n*unitMonths[unit], 0); t.Day() != day {
			t = t.AddDate(0, 0, -t.Day()) // MySQL stops at the end of a shorter month
		}
	default:
		return null, ErrNeedsPrimary
	}
	if t.Year() < 1 || t.Year() > 9999 {
		return null, nil
	}
	return result.Timestamp(t), nil
}
