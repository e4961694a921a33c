package filter

import "github.com/mysql-relay/relay/internal/binlog"

// empty replaces the output with a transaction that does nothing.
func (r *Rewriter) empty() {
	r.out.reset(nil)
	if len(r.xidEvent) > 0 {
		r.out.append(r.xidEvent)
	} else {
		r.out.append(r.blank(&r.blankCommit, "COMMIT", r.lastHeader.End))
	}
	r.lastSize = r.out.size()
	end := r.plan.Start + binlog.Offset(len(r.gtid))
	if len(r.begin) > 0 {
		end = binlog.Offset(r.begin.LogPos())
	}
	r.begin = append(r.begin[:0], r.blank(&r.blankBegin, "BEGIN", end)...)
}

// blank returns a Query event with nothing but its text. It is made in last,
// which within one second needs only a new log_pos.
func (r *Rewriter) blank(last *binlog.Event, text string, end binlog.Offset) binlog.Event {
	const emptyBody = 13 + 1
	h := &r.lastHeader
	if e := *last; len(e) == binlog.HeaderSize+emptyBody+len(text)+r.format.TrailerSize() && e.Timestamp() == h.Timestamp && e.ServerID() == h.ServerID {
		r.format.PatchLogPos(e, end)
		return e
	}
	*last = r.format.AppendQuery((*last)[:0],
		binlog.Header{Timestamp: h.Timestamp, Kind: binlog.KindQuery, ServerID: h.ServerID, End: end, Flags: binlog.FlagSuppressUse},
		binlog.Query{Text: []byte(text)})
	return *last
}

// slimBegin drops what no event needs from a plain BEGIN, if those 30 bytes
// or so make up for longer names: growth is dear to a reader by position.
func (r *Rewriter) slimBegin(growth int64) error {
	slim, alike := r.slimming.Append(r.scratch[:0], r.format, r.begin)
	if !alike {
		// A time zone, say, may matter to the generated columns of the rows that follow.
		var q binlog.Query
		if err := r.format.ReadQuery(r.begin, &q); err != nil || string(q.Text) != "BEGIN" || !q.HasOnlyTextStatus() {
			return err
		}
		if err := r.format.Verify(r.begin); err != nil {
			return err
		}
		if slim = r.format.AppendQuery(slim, r.begin.Header(), binlog.Query{Fixed: q.Fixed, Text: q.Text}); r.format.Checksum {
			r.slimming.Set(r.begin, slim)
		}
	}
	if r.scratch = slim; growth <= int64(len(r.begin)-len(slim)) {
		r.begin, r.scratch = slim, r.begin
	}
	return nil
}
