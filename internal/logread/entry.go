package logread

import (
	"bytes"
	"fmt"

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

// Control is a statement that steers a transaction. The server writes these
// itself, always in the same spelling.
type Control uint8

// The kinds of control.
const (
	NoControl Control = iota
	Begin
	Commit
	Rollback
	Savepoint
	RollbackTo
	XAStart
	XAEnd
	XACommit
	XARollback
)

// controlWords lists the spellings. Those that end in a space take a name.
var controlWords = [...]string{
	Begin: "BEGIN", Commit: "COMMIT", Rollback: "ROLLBACK", Savepoint: "SAVEPOINT ", RollbackTo: "ROLLBACK TO ",
	XAStart: "XA START ", XAEnd: "XA END ", XACommit: "XA COMMIT ", XARollback: "XA ROLLBACK ",
}

func controlOf(text []byte) (control Control, name []byte) {
	for control := Begin; control <= XARollback; control++ {
		words := controlWords[control]
		if name, found := bytes.CutPrefix(text, []byte(words)); found && (len(name) > 0) == (words[len(words)-1] == ' ') {
			return control, name
		}
	}
	return NoControl, nil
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

	// Query is set for statements. Then so is Control, with the savepoint or
	// XID that it names, or else Statement.
	Query       binlog.Query
	Control     Control
	ControlName []byte
	Statement   *statement.Statement
	// InTransaction marks a statement that follows a BEGIN.
	InTransaction bool
	// WritesOthers marks a statement that may also write what is not selected.
	WritesOthers bool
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
	if e.Query, err = e.Format.ParseQuery(e.Event); err != nil {
		return err
	}
	if e.Control, e.ControlName = controlOf(e.Query.Text); e.Control == NoControl {
		session := e.Query.Session()
		e.Statement = statement.Parse(statement.Source{
			Text: string(e.Query.Text), Database: string(e.Query.Database),
			Charset: charset.OfCollation(int(session.Client)), SQLMode: session.SQLMode,
			UpdatedTables: session.UpdatedTables, InTransaction: e.InTransaction,
		})
	}
	return nil
}

// role is what an event is for, which decides when it is shown.
type role uint8

const (
	opener  role = iota // shown if any change of its transaction is
	prelude             // shown if its statement is
	mapping             // shown if its table is selected
	change              // rows or a statement
	closer              // shown if its transaction's opener was
)

func (e *Entry) role() role {
	switch kind := e.Event.Kind(); {
	case kind.IsRows() || e.Statement != nil || e.Control == XACommit || e.Control == XARollback || kind == binlog.KindIncident:
		return change
	case kind == binlog.KindTableMap:
		return mapping
	case kind.IsGTID() || e.Control == Begin || e.Control == XAStart || kind == binlog.KindPayload:
		return opener
	case kind == binlog.KindRowsQuery || kind == binlog.KindIntvar || kind == binlog.KindRand || kind == binlog.KindUserVar:
		return prelude
	default:
		return closer
	}
}
