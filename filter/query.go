package filter

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
)

var errNoTarget = errors.New("it assigns to no table by name")

// ParseStatement classifies the statement of a Query event. inTransaction says
// that more of the transaction follows it.
func ParseStatement(q binlog.Query, inTransaction bool) *statement.Statement {
	session := q.Session()
	return statement.Parse(statement.Source{
		Text: string(q.Text), Database: string(q.Database), InTransaction: inTransaction,
		Charset: charset.OfCollation(int(session.Client)), SQLMode: session.SQLMode, UpdatedTables: session.UpdatedTables,
	})
}

// query handles a Query or Execute_load_query event; last says that it ends
// the transaction.
func (r *Rewriter) query(e binlog.Event, last bool) error {
	q, err := r.source.ParseQuery(e)
	switch {
	case err != nil:
		return err
	case len(r.begin) == 0 && q.Begins():
		r.begin, r.xid = r.appendCopy(r.begin, e), cutXID(q, "")
		return nil
	case q.Ends():
		r.keep(e)
		return nil
	}
	// A verdict on damaged bytes could drop what no replica would then miss.
	if err := r.source.Verify(e); err != nil {
		return err
	}
	s, text := ParseStatement(q, !last), q.Text
	r.hasStatement = r.hasStatement || s.Kind != statement.Control
	switch {
	case r.skipping:
		r.endsXA, r.xid = last, cutXID(q, r.xid)
		r.settle(false)
		return nil
	case s.Kind == statement.Control && last:
		if keep, err := r.secondHalf(q); !keep || err != nil {
			r.settle(false)
			return err
		}
		r.settle(true)
	case s.Kind != statement.Control:
		if text, err = r.judge(s, q); text == nil || err != nil {
			r.settle(false)
			return err
		}
		r.settle(true)
	}
	r.sendQuery(e, q, text)
	return nil
}

func (r *Rewriter) sendQuery(e binlog.Event, q binlog.Query, text []byte) {
	sent := q
	if len(r.filter.names.renames) > 0 {
		sent = q.Renamed(r.filter.Rename)
	}
	if sent.Text = text; bytes.Equal(text, q.Text) && bytes.Equal(sent.Database, q.Database) && bytes.Equal(sent.Status, q.Status) {
		r.keep(e)
		return
	}
	before := r.out.size()
	r.out.held = r.format.AppendQuery(r.out.held, r.header(e), sent)
	r.lastSize, r.changed = r.out.size()-before, true
}

// judge returns the text to send for a statement, or nil to send nothing.
func (r *Rewriter) judge(s *statement.Statement, q binlog.Query) ([]byte, error) {
	sent, blocked := r.filter.names.safeStatement(s)
	if r.filter.mode == MySQL {
		sent, blocked = r.judgeNatively(s, string(q.Database), sent, blocked)
	}
	if blocked == nil && sent != nil {
		blocked = r.filter.restrictions.checkStatement(sent)
	}
	if blocked != nil {
		if !r.passing() {
			return nil, blocked
		}
		sent = s
	}
	if sent == nil {
		return nil, nil
	}
	text := sent.String()
	if r.filter.mode == Safe && len(r.filter.names.renames) > 0 {
		switch renamed, err := sent.RenameDatabases(r.filter.Rename); {
		case err == nil:
			text = renamed
		case !r.passing():
			return nil, passable("rewrite_db cannot be applied to a statement (%s): %v", s.Verb, err)
		}
	}
	if text == s.String() {
		return q.Text, nil
	}
	return []byte(text), nil
}

// judgeNatively decides as a replica would, and notes if the safe verdict differs.
func (r *Rewriter) judgeNatively(s *statement.Statement, database string, safe *statement.Statement, unsafe *obstacle) (*statement.Statement, *obstacle) {
	v, blocked := r.filter.names.nativeStatement(s, database)
	if blocked != nil {
		return nil, blocked
	}
	var sent *statement.Statement
	if v.keep {
		sent = s
	}
	what := func() string { return fmt.Sprint(s.Verb, " ", allWrites(s)) }
	switch {
	case unsafe != nil:
		r.differs(v.keep, what(), "stop: "+unsafe.reason)
	case safe == nil && sent != nil:
		r.differs(true, what(), "drop it")
	case safe != sent:
		r.differs(v.keep, what(), "send what is kept of it")
	case sent != nil && len(r.filter.names.renames) > 0:
		if text, _ := s.RenameDatabases(r.filter.Rename); text != s.String() {
			r.differs(true, what(), "apply rewrite_db to its text")
		}
	}
	return sent, nil
}

func (r *Rewriter) differs(sent bool, what, safeWould string) {
	did := "dropped"
	if sent {
		did = "sent"
	}
	if r.plan.Difference == "" {
		r.plan.Difference = fmt.Sprintf(`%s %s, where mode "safe" would %s`, did, what, safeWould)
	}
}

// showsOnlyMapped reports whether the text in r.rowsQuery may be sent: every
// table in it must be one that the reader sees whole. The event does not say
// what the default database was, so a bare name counts only if the statement
// has just mapped such a table, and no qualified name could account for that.
func (r *Rewriter) showsOnlyMapped() bool {
	if n := r.filter.names; !n.hasDatabaseRules() && !n.hasTableRules() && len(r.filter.restrictions.all) == 0 {
		return true
	}
	mapped := map[string]bool{}
	for _, table := range r.mapped {
		if !table.keep || table.shape != nil {
			return false
		}
		mapped[table.name] = true
	}
	body := r.format.Body(r.rowsQuery)
	if len(r.begin) == 0 || len(body) == 0 {
		return false
	}
	q, _ := r.format.ParseQuery(r.begin) // it was read before
	q.Text = body[1:]                    // after a length that overflows
	s := ParseStatement(q, false)
	tables, err := s.Tables()
	for _, t := range tables {
		if t.Qualified {
			delete(mapped, t.Object)
		}
	}
	for _, t := range tables {
		if t.Qualified && (!r.filter.KeepsTable(t.Database, t.Object) || r.filter.Restricts(t.Database, t.Object)) ||
			!t.Qualified && !mapped[t.Object] {
			return false
		}
	}
	return err == nil && s.Kind == statement.Change
}
