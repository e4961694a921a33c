package logread

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/rows"
)

// Record is an event where it stands in a log.
type Record struct {
	Event  binlog.Event
	Format *binlog.Format
	// Position and End bound the event, or the compressed transaction that holds it.
	Position binlog.Position
	End      binlog.Offset
	// Inflated marks an event from inside a compressed transaction.
	Inflated bool
}

// Body returns the event without its header and checksum.
func (r *Record) Body() []byte { return r.Format.Body(r.Event) }

// Transaction describes the transaction that is being read.
type Transaction struct {
	Start     binlog.Position
	Timestamp uint32
	GTID      gtid.GTID // zero if it has none
	// End is known once the last event is read.
	End binlog.Offset
	// XID is set in either half of an XA transaction, as the log spells it.
	XID string
}

func (t *Transaction) String() string {
	if t.GTID.IsZero() {
		return "the transaction at " + t.Start.String()
	}
	return fmt.Sprintf("transaction %v at %v", t.GTID, t.Start)
}

// Entry is a selected event with its head decoded. It and its bytes are valid
// only during the call that it is passed to.
type Entry struct {
	Record
	// Transaction is nil for the events that open and close a file.
	Transaction *Transaction

	// Table is set for TABLE_MAP and rows events, and Rows for the latter.
	Table *Table
	Rows  rows.Event
	// MayBeReferredTo marks rows from a statement that used a table which a foreign
	// key refers to. Only the server where the statement ran logs that.
	MayBeReferredTo bool
	// StatementTables counts the tables that the statement of the rows could change.
	StatementTables int

	// Query is set for statements. Control is set if it is one, with the
	// savepoint or XID that it names.
	Query       binlog.Query
	Control     Control
	ControlName []byte
	// InTransaction marks a statement that follows a BEGIN.
	InTransaction bool
	// WritesOthers marks a statement that may also write what is not selected.
	WritesOthers bool

	statement *statement.Statement
	database  string // of this or an earlier statement
}

// reset makes e the entry of another event. It is faster than a new one.
func (e *Entry) reset(r *Record, t *Transaction) {
	e.Record, e.Transaction, e.Table, e.Rows.Flags = *r, t, nil, 0
	e.Control, e.InTransaction, e.WritesOthers, e.statement = NoControl, false, false, nil
}

// IsQuery reports whether Query is set.
func (e *Entry) IsQuery() bool {
	return e.Event.Kind() == binlog.KindQuery || e.Event.Kind() == binlog.KindExecuteLoadQuery
}

// IsPrepare reports whether the event ends the first half of an XA transaction
// that has two.
func (e *Entry) IsPrepare() bool {
	return e.Event.Kind() == binlog.KindXAPrepare && bytes.HasPrefix(e.Body(), []byte{0})
}

func (e *Entry) parseQuery() (err error) {
	if e.Query, err = e.Format.ParseQuery(e.Event); err == nil {
		e.Control, e.ControlName = controlOf(e.Query.Text)
	}
	return err
}

// IsStatement reports whether the event is a query that is no Control.
func (e *Entry) IsStatement() bool { return e.IsQuery() && e.Control == NoControl }

// Database returns a query's default database.
func (e *Entry) Database() string {
	if e.database != string(e.Query.Database) {
		e.database = string(e.Query.Database)
	}
	return e.database
}

// Statement parses a query for which IsStatement holds. That takes several times
// as long as printing it, so it is left until someone asks.
func (e *Entry) Statement() *statement.Statement {
	if e.statement == nil {
		session := e.Query.Session()
		e.statement = statement.Parse(statement.Source{
			Text: string(e.Query.Text), Database: e.Database(),
			Charset: charset.OfCollation(int(session.Client)), SQLMode: session.SQLMode,
			UpdatedTables: session.UpdatedTables, InTransaction: e.InTransaction,
		})
	}
	return e.statement
}

// IsPlainChange tells without parsing that a statement is an INSERT, UPDATE, DELETE
// or REPLACE inside a transaction. It misses those that start with a comment.
func (e *Entry) IsPlainChange() bool {
	verb := bytes.TrimLeft(e.Query.Text, " \t\r\n")
	verb = verb[:min(len(verb), len("INSERT"))]
	return e.InTransaction && slices.ContainsFunc(changeVerbs, func(known []byte) bool { return bytes.EqualFold(verb, known) })
}

var changeVerbs = bytes.Fields([]byte("INSERT UPDATE DELETE REPLAC"))

// IsServerWritten reports whether a statement is the CREATE TABLE that the server
// logs for CREATE TABLE ... SELECT.
func (e *Entry) IsServerWritten() bool {
	return e.InTransaction && bytes.HasPrefix(e.Query.Text, []byte("CREATE TABLE "))
}

// TextCollation returns the collation that a statement's text is in.
func (e *Entry) TextCollation() uint16 {
	const utf8mb4 = 45
	if e.IsServerWritten() { // whatever the event says
		return utf8mb4
	}
	return e.Query.Session().Client
}
