package logread

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// Selection says which part of a log to read. The zero value is all of it.
type Selection struct {
	// Start is the first event, and Stop the first that is left out. Without a
	// file they lie in the first file and in the last.
	Start, Stop binlog.Position
	// Reading starts at the first transaction stamped StartTime or later, and
	// stops at the first stamped StopTime or later.
	StartTime, StopTime time.Time
	// Include, unless it is nil, and Exclude pick transactions.
	Include *gtid.Set
	Exclude gtid.Set
	// Databases and Tables pick changes by what they write. A table is named
	// with or without its database.
	Databases, Tables []string
}

// ParsePosition reads "1234" or "binlog.000012:1234".
func ParsePosition(text string) (binlog.Position, error) {
	var p binlog.Position
	if colon := strings.LastIndexByte(text, ':'); colon > 0 {
		p.File, text = text[:colon], text[colon+1:]
	}
	offset, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return p, errors.New("want an offset, such as 1234, or a file and an offset, such as binlog.000012:1234")
	}
	p.Offset = max(binlog.FirstOffset, binlog.Offset(offset))
	return p, nil
}

// ParseTime reads a time in the local zone, unless the text gives an offset.
func ParseTime(text string) (time.Time, error) {
	text = strings.Replace(strings.TrimSpace(text), "T", " ", 1)
	for _, layout := range []string{"2006-1-2 15:4:5", "2006-1-2 15:4:5Z07:00", "2006-1-2 15:4", "2006-1-2", "20060102150405"} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New(`want a time such as "2024-02-29 13:05:00" or 2024-02-29T13:05:00Z`)
}

// resolve ties Start and Stop to files, and returns the part of files that lies
// between them.
func (s *Selection) resolve(files []string) (first, last int, err error) {
	first, last = 0, len(files)-1
	for _, end := range []struct {
		position *binlog.Position
		index    *int
	}{{&s.Start, &first}, {&s.Stop, &last}} {
		switch p := end.position; {
		case p.File != "":
			if *end.index, err = findFile(files, p.File); err != nil {
				return 0, 0, err
			}
			p.File = files[*end.index]
		case p.Offset != 0:
			p.File = files[*end.index]
		}
	}
	switch {
	case first > last || first == last && s.Stop.Offset != 0 && s.Start.Offset > s.Stop.Offset:
		return 0, 0, fmt.Errorf("the stop position %v comes before the start position %v", s.Stop, s.Start)
	case !s.StopTime.IsZero() && s.StopTime.Before(s.StartTime):
		return 0, 0, errors.New("the stop time comes before the start time")
	}
	return first, last, nil
}

// findFile finds a file by its name or its path. A name that several primaries
// have used is qualified in files, and is never guessed at.
func findFile(files []string, name string) (int, error) {
	for _, spelling := range []string{name, filepath.Base(name)} {
		if i := slices.Index(files, spelling); i >= 0 {
			return i, nil
		}
	}
	if alike := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !strings.HasSuffix(file, "-"+name) }); len(alike) > 0 {
		return 0, fmt.Errorf("%s could be any of the files of that name: give one of %s", name, strings.Join(alike, ", "))
	}
	return 0, fmt.Errorf("%s is not among the files being read, %s to %s", name, files[0], files[len(files)-1])
}

func (s *Selection) hasGTID(id gtid.GTID) bool {
	return (s.Include == nil || s.Include.Has(id)) && !s.Exclude.Has(id)
}

func (s *Selection) stopsAt(at binlog.Position) bool {
	return s.Stop.Offset != 0 && at.Offset >= s.Stop.Offset && at.File == s.Stop.File
}

func (s *Selection) byGTID() bool { return s.Include != nil || !s.Exclude.IsEmpty() }

func (s *Selection) byName() bool { return len(s.Databases)+len(s.Tables) > 0 }

func (s *Selection) hasDatabase(database string) bool {
	return len(s.Databases) == 0 || slices.Contains(s.Databases, database)
}

func (s *Selection) hasTable(database, table string) bool {
	return s.hasDatabase(database) &&
		(len(s.Tables) == 0 || slices.Contains(s.Tables, table) || slices.Contains(s.Tables, database+"."+table))
}

// judge reports whether a statement may write something that is selected, and
// whether it may write something that is not.
func (s *Selection) judge(st *statement.Statement) (selected, others bool) {
	switch st.Kind {
	case statement.Unknown, statement.Call:
		return true, true
	case statement.Account, statement.Server:
		return false, true
	}
	for _, name := range slices.Concat(st.Writes, st.MayWrite) {
		var has bool
		if st.Kind == statement.Change || st.Kind == statement.Definition {
			has = s.hasTable(name.Database, name.Object)
		} else if has = s.hasDatabase(name.Database); has && len(s.Tables) > 0 {
			// Of what is done to a database, only dropping it touches a table.
			has, others = st.Kind == statement.Database && strings.HasPrefix(st.Verb, "DROP") && s.mayHaveTableIn(name.Database), true
		}
		selected, others = selected || has, others || !has
	}
	return selected, others
}

func (s *Selection) mayHaveTableIn(database string) bool {
	return slices.ContainsFunc(s.Tables, func(table string) bool {
		return !strings.Contains(table, ".") || strings.HasPrefix(table, database+".")
	})
}

// checkStart refuses a start position beyond the end of its file.
func (s *Selection) checkStart(end binlog.Position) error {
	if s.Start.File == end.File && s.Start.Offset > end.Offset {
		return fmt.Errorf("the start position %v is past the end of that file, at %d", s.Start, end.Offset)
	}
	return nil
}
