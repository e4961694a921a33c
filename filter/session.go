package filter

import (
	"bytes"
	"encoding/binary"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// session is what follows from a Query event apart from its text, which is
// mostly the same as for the last one.
type session struct {
	status, database []byte

	charset                charset.Charset
	sqlMode, updatedTables uint64
	usedDatabases          binlog.DatabaseList
	// key is all of the above that a verdict can depend on.
	key []byte

	isRenamed                      bool
	renamedStatus, renamedDatabase []byte
}

func (s *session) read(f *Filter, q *binlog.Query) {
	if s.key != nil && bytes.Equal(s.status, q.Status) && bytes.Equal(s.database, q.Database) {
		return
	}
	s.status, s.database = append(s.status[:0], q.Status...), append(s.database[:0], q.Database...)
	v := binlog.Query{Status: s.status}.Session()
	s.charset, s.sqlMode, s.updatedTables, s.usedDatabases = charset.OfCollation(int(v.Client)), v.SQLMode, v.UpdatedTables, v.Databases

	s.key = s.key[:0]
	for _, n := range [...]uint64{uint64(v.Client), v.SQLMode, v.UpdatedTables, uint64(len(s.database)), uint64(len(v.Databases))} {
		s.key = binary.AppendUvarint(s.key, n)
	}
	s.key = append(append(s.key, s.database...), v.Databases...)

	if len(f.names.renames) > 0 {
		s.renamedStatus = q.AppendRenamedStatus(s.renamedStatus[:0], f.Rename)
		s.renamedDatabase = append(s.renamedDatabase[:0], f.Rename(string(s.database))...)
		s.isRenamed = !bytes.Equal(s.renamedStatus, s.status) || !bytes.Equal(s.renamedDatabase, s.database)
	}
}

func (s *session) lexer(text string) sqltext.Lexer {
	return sqltext.Lexer{Text: text, Charset: s.charset, SQLMode: s.sqlMode}
}

// parse classifies a statement. inTransaction says that more of the transaction follows it.
func (s *session) parse(text []byte, inTransaction bool) *statement.Statement {
	var used []string
	for name := range s.usedDatabases.All {
		used = append(used, string(name))
	}
	return statement.Parse(statement.Source{
		Text: string(text), Database: string(s.database), InTransaction: inTransaction,
		Charset: s.charset, SQLMode: s.sqlMode, UpdatedTables: s.updatedTables, UsedDatabases: used,
	})
}
