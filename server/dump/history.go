package dump

import (
	"iter"
	"math"
	"slices"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
)

// History returns the filter.History of one who reads file under a filter that has never changed.
func History(log *relaylog.Log, file relaylog.File) filter.History {
	return func(before binlog.Position) iter.Seq2[filter.Segment, error] {
		return segmentsBefore(log, placeIn(file, before.Offset), nil)
	}
}

// history is the stream's filter.History.
func (st *stream) history(before binlog.Position) iter.Seq2[filter.Segment, error] {
	return segmentsBefore(st.Log, placeIn(st.reader.File(), before.Offset), st.mark)
}

// segmentsBefore goes back through the log. m, if there is one, says since when the reader has had its filter.
func segmentsBefore(log *relaylog.Log, current place, m *mark) iter.Seq2[filter.Segment, error] {
	return func(yield func(filter.Segment, error) bool) {
		for _, file := range slices.Backward(log.Files()) {
			if !placeIn(file, 0).before(current) {
				continue
			}
			r, err := log.OpenFile(file)
			if err != nil {
				yield(filter.Segment{}, ownError(err))
				return
			}
			if placeIn(file, current.Offset) == current {
				r.SetLimit(current.Offset)
			}
			segment := filter.Segment{File: file.Name, Format: r.Format(), Scanner: r.Scanner}
			switch {
			case m == nil || !m.Changed:
			case placeIn(file, m.From.Offset) == m.From:
				segment.SameFilterFrom = m.From.Offset
			case placeIn(file, 0).before(m.From):
				segment.SameFilterFrom = math.MaxInt64
			}
			more := yield(segment, nil)
			if r.Close(); !more {
				return
			}
		}
	}
}
