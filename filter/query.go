package filter

import (
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
)

// query handles a Query or Execute_load_query event; last says that it ends
// the transaction.
func (r *Rewriter) query(e binlog.Event, last bool) error {
	var q binlog.Query
	switch err := r.source.ReadQuery(e, &q); {
	case err != nil:
		return err
	case len(r.begin) == 0 && q.Begins():
		r.begin, r.xid = r.appendCopy(r.begin, e), cutXID(q.Text, "")
		return nil
	case q.Ends():
		r.keep(e)
		return nil
	}
	// A verdict on damaged bytes could drop what no replica would then miss.
	if err := r.source.Verify(e); err != nil {
		return err
	}
	r.session.read(r.filter, &q)
	outlined := !last && !r.skipping && r.outline.draw(&r.session, q.Text)
	if outlined {
		if known := r.filter.changes.get(r.outline.key); known != nil {
			r.hasStatement = true
			r.sendJudged(e, &q, known.send, known.edit(&r.outline, q.Text), known.difference)
			return nil
		}
	}
	s := r.session.parse(q.Text, !last)
	r.hasStatement = r.hasStatement || s.Kind != statement.Control
	switch {
	case r.skipping:
		r.endsXA, r.xid = last, cutXID(q.Text, r.xid)
		r.settle(false)
	case s.Kind == statement.Control && last:
		keep, err := r.secondHalf(q.Text)
		r.sendJudged(e, &q, keep && err == nil, nil, "")
		return err
	case s.Kind == statement.Control:
		r.sendQuery(e, &q, nil)
	default:
		passing := r.passing()
		j, blocked := r.filter.judge(s, passing)
		if blocked != nil {
			return blocked
		}
		if outlined && !passing && s.Kind == statement.Change {
			r.remember(j)
		}
		r.sendJudged(e, &q, j.send, j.edited, j.difference)
	}
	return nil
}

func (r *Rewriter) sendJudged(e binlog.Event, q *binlog.Query, send bool, edited []byte, difference string) {
	if r.plan.Difference == "" {
		r.plan.Difference = difference
	}
	if r.settle(send); send {
		r.sendQuery(e, q, edited)
	}
}

// sendQuery adds e to the output, with rewrite_db applied to all but its text,
// and with the edited text if there is one.
func (r *Rewriter) sendQuery(e binlog.Event, q *binlog.Query, edited []byte) {
	if edited == nil && !r.session.isRenamed {
		r.keep(e)
		return
	}
	if edited != nil {
		q.Text = edited
	}
	if r.session.isRenamed {
		q.Status, q.Database = r.session.renamedStatus, r.session.renamedDatabase
	}
	before := r.out.size()
	r.out.held = r.format.AppendQuery(r.out.held, r.header(e), *q)
	r.lastSize, r.changed = r.out.size()-before, true
}

// showsOnlyMapped reports whether the text in r.rowsQuery may be sent: every
// table in it must be one that the reader sees whole.
func (r *Rewriter) showsOnlyMapped() bool {
	f := r.filter
	if !f.names.excludes() && len(f.restrictions.all) == 0 {
		return true
	}
	body := r.format.Body(r.rowsQuery)
	var begin binlog.Query
	if len(r.begin) == 0 || len(body) == 0 || r.format.ReadQuery(r.begin, &begin) != nil ||
		slices.ContainsFunc(r.mapped, func(table *mappedTable) bool { return !table.keep || table.shape != nil }) {
		return false
	}
	r.session.read(f, &begin)
	text := body[1:] // after a length that overflows
	var sources *knownSources
	outlined := r.outline.draw(&r.session, text)
	if outlined {
		sources = f.sources.get(r.outline.key)
	}
	if sources == nil {
		if sources = f.sourcesOf(r.session.parse(text, false)); outlined {
			f.sources.put(r.outline.key, sources, maxOutlines)
		}
	}
	for _, name := range sources.bare {
		if !slices.ContainsFunc(r.mapped, func(table *mappedTable) bool { return table.name == name }) {
			return false
		}
	}
	return sources.mayShow
}

// knownSources is what the tables in the text of a statement mean for showing it.
type knownSources struct {
	mayShow bool
	// The event does not say what the default database was, so a bare name counts
	// only if the statement has just mapped such a table, and no qualified name
	// could account for that.
	bare []string
}

func (f *Filter) sourcesOf(s *statement.Statement) *knownSources {
	tables, err := s.Tables()
	if err != nil || s.Kind != statement.Change {
		return &knownSources{}
	}
	known, qualified := &knownSources{mayShow: true}, map[string]bool{}
	for _, t := range tables {
		if t.Qualified {
			qualified[t.Object] = true
			known.mayShow = known.mayShow && f.KeepsTable(t.Database, t.Object) && !f.MayRestrict(t.Database, t.Object)
		}
	}
	for _, t := range tables {
		if !t.Qualified {
			known.mayShow, known.bare = known.mayShow && !qualified[t.Object], append(known.bare, strings.Clone(t.Object))
		}
	}
	return known
}
