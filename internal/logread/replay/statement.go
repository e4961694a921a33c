package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows/literal"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// restoreSession takes back what a logged statement's session sets.
const restoreSession = literal.Settings + "SET timestamp = DEFAULT, foreign_key_checks = 1, unique_checks = 1, sql_auto_is_null = 0;\n"

// atomicSuffix ends the CREATE TABLE that the server logs for CREATE ... SELECT.
// After it the server would take no INSERT.
const atomicSuffix = " START TRANSACTION"

// statement handles DDL and statement-format changes, which can be redone as
// they stand but never undone.
func (s *script) statement(e *logread.Entry) error {
	st := e.Statement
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
	if isChange && e.InTransaction {
		s.begin(e.Transaction)
		s.open.statements++
	} else {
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
	s.spool.add(s.settings, verbatim(e, isChange))
	s.settings = s.settings[:0]
	return nil
}

// trigger is a table and the operation that fires a trigger on it.
type trigger struct {
	tableName
	op string
}

// noteTriggers follows the script's own DDL, so that it need not stop halfway at
// its check for triggers. Where it loses track, that check remains.
func (s *script) noteTriggers(e *logread.Entry) {
	switch st := e.Statement; {
	case st.Verb == "CREATE TRIGGER" && len(st.Writes) == 1 && !s.AllowTriggers:
		lexer := sqltext.Lexer{Text: string(e.Query.Text), Charset: charset.UTF8MB4}
		s.triggers[trigger{tableName{st.Writes[0].Database, st.Writes[0].Object}, lexer.SkipTo("INSERT", "UPDATE", "DELETE")}] = true
	case strings.HasPrefix(st.Verb, "DROP") || strings.HasPrefix(st.Verb, "RENAME") || len(st.MayWrite) > 0:
		clear(s.triggers)
	}
}

// verbatim returns a statement as it was logged, inside the session it had.
func verbatim(e *logread.Entry, isChange bool) []byte {
	session, text := e.Query.Session(), e.Query.Text
	if e.Statement.Verb == "CREATE TABLE" && e.InTransaction { // written by the server
		const utf8mb4 = 45
		text, session.Client = bytes.TrimSuffix(text, []byte(atomicSuffix)), utf8mb4
	}
	var sql []byte
	if len(e.Query.Database) > 0 && e.Event.Flags()&binlog.FlagSuppressUse == 0 {
		sql = literal.AppendUse(sql, string(e.Query.Database))
	}
	// The client would refuse a NUL and turn CRLF into LF, even inside a string.
	viaHex := isChange && bytes.ContainsAny(text, "\x00\r")
	set := charset.OfCollation(int(session.Client))
	switchesClient := !viaHex && !set.IsUTF8() && set != charset.Unknown
	if switchesClient {
		sql = fmt.Appendf(sql, "/*!\\C %s */;\n", set)
	}
	sql = appendSession(sql, e, session)
	if viaHex {
		sql = append(literal.AppendHex(append(sql, "SET @sql = "...), text), ";\nPREPARE relay FROM @sql; EXECUTE relay;\n"...)
	} else {
		sql = literal.AppendStatement(sql, text)
	}
	if switchesClient {
		sql = append(sql, "/*!\\C utf8mb4 */;\n"...)
	}
	return append(sql, restoreSession...)
}

func appendSession(sql []byte, e *logread.Entry, s binlog.Session) []byte {
	const threadSpecific = 0x4 // the statement uses a temporary table or CONNECTION_ID()
	sql = fmt.Appendf(sql, "SET timestamp = %d.%06d, sql_mode = %d, foreign_key_checks = %t, unique_checks = %t, sql_auto_is_null = %t, "+
		"auto_increment_increment = %d, auto_increment_offset = %d, lc_time_names = %d",
		e.Event.Timestamp(), s.Microseconds, s.SQLMode, !s.NoForeignKeyChecks, !s.NoUniqueChecks, s.AutoIsNull,
		s.AutoIncrementStep, s.AutoIncrementOffset, s.Locale)
	if s.Client != 0 {
		sql = fmt.Appendf(sql, ", character_set_client = %d, collation_connection = %d, collation_server = %d", s.Client, s.Connection, s.Server)
	}
	if len(s.TimeZone) > 0 {
		sql = fmt.Appendf(sql, ", time_zone = %s", literal.String(string(s.TimeZone)))
	}
	if s.HasExplicitTimestamps {
		sql = fmt.Appendf(sql, ", explicit_defaults_for_timestamp = %t", s.ExplicitTimestamps)
	}
	if s.UTF8MB4Collation != 0 {
		sql = fmt.Appendf(sql, " /*!80011 , default_collation_for_utf8mb4 = %d */", s.UTF8MB4Collation)
	}
	if e.Event.Flags()&threadSpecific != 0 {
		sql = fmt.Appendf(sql, ", pseudo_thread_id = %d", e.Query.Thread())
	}
	return append(sql, ";\n"...)
}
