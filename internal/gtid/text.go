package gtid

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// MaxNumber is the highest number that MySQL gives a transaction.
const MaxNumber Number = math.MaxInt64 - 1

// Parse reads a set as MySQL prints it, such as "uuid:1-5:7:tag:1,\nuuid:3".
func Parse(text string) (Set, error) {
	var runs []run
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		fields := strings.Split(part, ":")
		server, err := uuid.Parse(strings.TrimSpace(fields[0]))
		if err != nil {
			return Set{}, fmt.Errorf("%.60q is not a server uuid: write a GTID set as uuid:1-5", strings.TrimSpace(fields[0]))
		}
		origin := Origin{UUID: server}
		for _, field := range fields[1:] {
			field = strings.TrimSpace(field)
			if field != "" && field[0] > '9' {
				origin.Tag = strings.ToLower(field)
				if err := CheckTag(origin.Tag); err != nil {
					return Set{}, err
				}
				continue
			}
			r, err := parseRun(origin, field)
			if err != nil {
				return Set{}, err
			}
			runs = append(runs, r)
		}
	}
	return newSet(runs), nil
}

func parseRun(origin Origin, text string) (run, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseInt(strings.TrimSpace(from), 10, 64)
	last, err2 := strconv.ParseInt(strings.TrimSpace(to), 10, 64)
	r := run{origin, Number(first), Number(last)}
	if err1 != nil || err2 != nil || !r.valid() {
		return run{}, fmt.Errorf("%.40q is not a range of transaction numbers: write one as 7 or 1-5", text)
	}
	return r, nil
}

func (r run) valid() bool { return 1 <= r.first && r.first <= r.last && r.last <= MaxNumber }

// String prints the set on one line.
func (s Set) String() string { return s.join(",") }

// Lines prints the set as MySQL's variables do, one server a line.
func (s Set) Lines() string { return s.join(",\n") }

func (s Set) join(separator string) string {
	var text []byte
	var previous Origin
	for i, r := range s.runs {
		if i == 0 || r.UUID != previous.UUID {
			if i > 0 {
				text = append(text, separator...)
			}
			text = append(text, r.String()...)
		} else if r.Tag != previous.Tag {
			text = append(append(text, ':'), r.Tag...)
		}
		previous = r.Origin
		text = strconv.AppendInt(append(text, ':'), int64(r.first), 10)
		if r.last > r.first {
			text = strconv.AppendInt(append(text, '-'), int64(r.last), 10)
		}
	}
	return string(text)
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}
