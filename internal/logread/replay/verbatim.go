package replay

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// restoreSession takes back what a logged statement's session sets.
const restoreSession = literal.Settings + "SET timestamp = DEFAULT, foreign_key_checks = 1, unique_checks = 1, sql_auto_is_null = 0;\n"

// atomicSuffix ends the CREATE TABLE that the server logs for CREATE ... SELECT.
// After it the server would take no INSERT.
const atomicSuffix = " START TRANSACTION"

// verbatim writes statements as they were logged, each inside the session it had.
type verbatim struct {
	sql []byte
	// The session seldom changes from one statement to the next.
	status   []byte
	session  binlog.Session
	settings []byte
	use      logread.Cached[string]
}

// of returns the SQL for a statement, which is valid until the next call.
func (v *verbatim) of(e *logread.Entry, isChange bool) []byte {
	sql, text := v.sql[:0], e.Query.Text
	if v.readSession(e); e.IsServerWritten() {
		text = bytes.TrimSuffix(text, []byte(atomicSuffix))
	}
	if len(e.Query.Database) > 0 && e.Event.Flags()&binlog.FlagSuppressUse == 0 {
		sql = append(sql, v.use.Of(e.Database(), func(database string) string { return string(literal.AppendUse(nil, database)) })...)
	}
	// The client would refuse a NUL and turn CRLF into LF, even inside a string.
	viaHex := isChange && (bytes.IndexByte(text, 0) >= 0 || bytes.IndexByte(text, '\r') >= 0)
	set := charset.OfCollation(int(v.session.Client))
	switchesClient := !viaHex && !set.IsUTF8() && set != charset.Unknown
	if switchesClient {
		sql = fmt.Appendf(sql, "/*!\\C %s */;\n", set)
	}
	sql = v.appendSession(sql, e)
	if viaHex {
		sql = append(literal.AppendHex(append(sql, "SET @sql = "...), text), ";\nPREPARE relay FROM @sql; EXECUTE relay;\n"...)
	} else {
		sql = literal.AppendStatement(sql, text)
	}
	if switchesClient {
		sql = append(sql, "/*!\\C utf8mb4 */;\n"...)
	}
	sql = append(sql, restoreSession...)
	v.sql = sql
	return sql
}

func (v *verbatim) readSession(e *logread.Entry) {
	if len(v.status) > 0 && bytes.Equal(v.status, e.Query.Status) && !e.IsServerWritten() {
		return
	}
	v.session, v.status = e.Query.Session(), append(v.status[:0], e.Query.Status...)
	if e.IsServerWritten() {
		v.session.Client, v.status = e.TextCollation(), nil
	}
	v.settings = appendSettings(v.settings[:0], &v.session)
}

func (v *verbatim) appendSession(sql []byte, e *logread.Entry) []byte {
	const threadSpecific = 0x4 // the statement uses a temporary table or CONNECTION_ID()
	sql = rows.AppendUint(append(sql, "SET timestamp = "...), uint64(e.Event.Timestamp()))
	if sql = append(sql, v.settings...); e.Event.Flags()&threadSpecific != 0 {
		sql = rows.AppendUint(append(sql, ", pseudo_thread_id = "...), uint64(e.Query.Thread()))
	}
	return append(sql, ";\n"...)
}

// appendSettings goes on from the whole seconds of the timestamp.
func appendSettings(sql []byte, s *binlog.Session) []byte {
	number := func(before string, n uint64) { sql = rows.AppendUint(append(sql, before...), n) }
	flag := func(before string, on bool) { sql = strconv.AppendBool(append(sql, before...), on) }
	point := len(sql)
	number("", 1_000_000+uint64(s.Microseconds%1_000_000))
	sql[point] = '.' // in place of the 1 that kept the zeros
	number(", sql_mode = ", s.SQLMode)
	flag(", foreign_key_checks = ", !s.NoForeignKeyChecks)
	flag(", unique_checks = ", !s.NoUniqueChecks)
	flag(", sql_auto_is_null = ", s.AutoIsNull)
	number(", auto_increment_increment = ", uint64(s.AutoIncrementStep))
	number(", auto_increment_offset = ", uint64(s.AutoIncrementOffset))
	number(", lc_time_names = ", uint64(s.Locale))
	if s.Client != 0 {
		number(", character_set_client = ", uint64(s.Client))
		number(", collation_connection = ", uint64(s.Connection))
		number(", collation_server = ", uint64(s.Server))
	}
	if len(s.TimeZone) > 0 {
		sql = append(append(sql, ", time_zone = "...), literal.String(string(s.TimeZone))...)
	}
	if s.HasExplicitTimestamps {
		flag(", explicit_defaults_for_timestamp = ", s.ExplicitTimestamps)
	}
	if s.UTF8MB4Collation != 0 {
		number(" /*!80011 , default_collation_for_utf8mb4 = ", uint64(s.UTF8MB4Collation))
		sql = append(sql, " */"...)
	}
	return sql
}
