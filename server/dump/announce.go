package dump

import (
	"errors"

	"github.com/mysql-relay/relay/internal/binlog"
)

// openFile tells the reader where the stream stands, and in what format.
func (st *stream) openFile(first bool) error {
	if st.nameFile(); st.reader.Offset() > binlog.FirstOffset {
		return st.jumpTo(st.position())
	}
	if err := st.sendRotate(st.position()); err != nil {
		return err
	}
	if st.req.ByGTID {
		return st.openByGTID(first)
	}
	return nil // the stored format description is the next event
}

func (st *stream) nameFile() {
	file := st.reader.File()
	if st.name = file.Name; st.qualified {
		st.name = st.Log.UniqueName(file)
	}
}

func (st *stream) openByGTID(first bool) error {
	r := st.reader
	if missing := st.Log.Unlogged().Subtract(st.held); !missing.IsEmpty() && st.req.Start.File == "" {
		// It may have gained them since it asked. A closed connection has it ask again.
		return errors.New("the source has added to its gtid_purged, so the reader must state its GTIDs anew")
	}
	if g := r.Generation(); g.Continues && st.req.Start.File == "" {
		st.held = st.held.Union(g.Inherited)
	}
	if err := r.SeekHeld(st.held, nil); err != nil {
		return err
	}
	start := r.Offset()
	st.skipped = start > r.HeadEnd()
	st.resumed = st.resumed || first && st.skipped && st.req.Start.File == "" // as in mysqld

	description := st.format.Description()
	end := binlog.FirstOffset + binlog.Offset(len(description))
	if st.resumed {
		description = st.format.Restated(end)
	}
	if err := st.send(description); err != nil {
		return err
	}
	if r.SeekTo(end); end < r.HeadEnd() {
		previous, err := r.Next()
		if err != nil {
			return r.Fault(err)
		}
		if err := st.send(previous); err != nil {
			return err
		}
	}
	r.SeekTo(start)
	return nil
}

// sendRotate sends the artificial Rotate, after which the file's own format holds.
func (st *stream) sendRotate(to binlog.Position) error {
	st.ahead = 0
	st.scratch = st.format.AppendArtificialRotate(st.scratch[:0], st.ServerID, to)
	if err := st.send(st.scratch); err != nil {
		return err
	}
	if st.format, st.skipped = st.reader.Format(), false; st.format.Checksum && st.req.Checksum == "" {
		return fatal("Replica can not handle replication events with the checksum that source is configured to log: SET @source_binlog_checksum = @@global.binlog_checksum before the dump")
	}
	return nil
}

// jumpTo puts the reader at a place inside a file.
func (st *stream) jumpTo(to binlog.Position) error {
	if err := st.sendRotate(to); err != nil {
		return err
	}
	return st.send(st.format.Restated(0))
}
