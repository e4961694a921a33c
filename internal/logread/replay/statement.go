package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// statement handles DDL and statement-format changes, which can be redone as
// they stand but never undone.
func (s *script) statement(e *logread.Entry) error {
	if e.IsPlainChange() && !s.Undo && !e.WritesOthers && e.Query.ErrorCode() == 0 {
		s.repeat(e, true) // as below, but without parsing it
		return nil
	}
	st := e.Statement()
	isChange := st.Kind == statement.Change || st.Kind == statement.Call
	what := "it is " + cmp.Or(st.Verb, "a statement")
	if len(st.Writes) > 0 {
		what += " on " + st.Writes[0].String()
	}
	switch {
	case st.Kind == statement.Control || slices.Contains([]string{"FLUSH", "ANALYZE", "OPTIMIZE"}, strings.Fields(st.Verb + " -")[0]):
		return nil // they change no data
	case s.Undo:
		if isChange {
			what += " in statement format"
		}
		return fmt.Errorf("%s, and the log does not hold what it replaced; narrow the range, or leave it out with --table, --database or --exclude-gtids", what)
	case e.WritesOthers:
		return fmt.Errorf("%s, which may also write what is not selected; select that too, or leave it out with --exclude-gtids", what)
	case e.Event.Kind() == binlog.KindExecuteLoadQuery:
		return errors.New("it is LOAD DATA in statement format, which needs its file; use mysqlbinlog")
	case e.Query.ErrorCode() != 0:
		return fmt.Errorf("%s, which failed halfway with error %d; use mysqlbinlog", what, e.Query.ErrorCode())
	}
	if !isChange || !e.InTransaction {
		for _, name := range st.Writes {
			if s.borrowed[tableName{name.Database, name.Object}] && !strings.HasPrefix(st.Verb, "TRUNCATE") {
				return fmt.Errorf("%s, so the names that the server has for its columns may not be those of the changes before; redo each side of it on its own", what)
			}
		}
		s.noteTriggers(e)
		s.commit(e.Transaction)
		s.spool.add(s.headingOf(e.Transaction))
		s.epoch++
	}
	s.repeat(e, isChange)
	return nil
}

func (s *script) repeat(e *logread.Entry, isChange bool) {
	if isChange && e.InTransaction {
		s.begin(e.Transaction)
		s.open.statements++
	}
	s.spool.add(s.settings, s.verbatim.of(e, isChange))
	s.settings = s.settings[:0]
}

// trigger is a table and the operation that fires a trigger on it.
type trigger struct {
	tableName
	op string
}

// noteTriggers follows the script's own DDL, so that it need not stop halfway at
// its check for triggers. Where it loses track, that check remains.
func (s *script) noteTriggers(e *logread.Entry) {
	switch st := e.Statement(); {
	case st.Verb == "CREATE TRIGGER" && len(st.Writes) == 1 && !s.AllowTriggers:
		lexer := sqltext.Lexer{Text: string(e.Query.Text), Charset: charset.UTF8MB4}
		s.triggers[trigger{tableName{st.Writes[0].Database, st.Writes[0].Object}, lexer.SkipTo("INSERT", "UPDATE", "DELETE")}] = true
	case strings.HasPrefix(st.Verb, "DROP") || strings.HasPrefix(st.Verb, "RENAME") || len(st.MayWrite) > 0:
		clear(s.triggers)
	}
}

// overhear learns from DDL which tables have no generated columns. It takes the
// words that could bring one in, or another table in its place, as doing so.
func (s *script) overhear(e *logread.Entry) {
	if e.IsPlainChange() {
		return
	}
	st := e.Statement()
	if st.Kind == statement.Unknown {
		clear(s.ordinary)
	}
	if st.Kind != statement.Definition && st.Verb != "CREATE TABLE" {
		return
	}
	mentions := func(words ...string) bool {
		found, err := st.Mentions(func(name string) bool { return slices.Contains(words, strings.ToUpper(name)) })
		return found || err != nil
	}
	doubtful := mentions("AS", "LIKE", "RENAME")
	for _, name := range slices.Concat(st.Writes, st.MayWrite) {
		if key := (tableName{name.Database, name.Object}); doubtful {
			delete(s.ordinary, key)
		} else if st.Verb == "CREATE TABLE" && !mentions("IF", "TEMPORARY") {
			s.ordinary[key] = true
		}
	}
}
