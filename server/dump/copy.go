package dump

import (
	"bytes"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/wire"
)

// framing is what an event gains on the wire: a packet header and an OK byte.
const framing = wire.HeaderSize + 1

// sendStored sends the file as it is, up to end.
func (st *stream) sendStored(end binlog.Offset) (err error) {
	r := st.reader
	defer r.SetLimit(r.Limit())
	for r.SetLimit(end); r.Offset() < end && err == nil; {
		err = st.sendEvents()
	}
	return err
}

// sendEvents sends or skips the next stretch of the file.
func (st *stream) sendEvents() error {
	r := st.reader
	window, err := r.Window()
	if err != nil {
		return r.Fault(err)
	}
	first := binlog.Event(window)
	if first.LogPos() != uint32(r.Offset())+uint32(first.Size()) {
		return r.Fault(binlog.ErrSize)
	}
	if st.req.ByGTID && first.Kind().IsGTID() && !st.wanted(first[:min(len(first), first.Size())]) {
		return st.skip(first)
	}
	if err := st.reportSkipped(); err != nil {
		return err
	}
	if first.Size() > len(window) {
		return broken(st.conn.WritePacketFrom(io.MultiReader(bytes.NewReader(eventPrefix), r.Stream(first)), 1+first.Size()))
	}
	return st.frame(window)
}

// frame copies events into packets, up to the first that needs a closer look.
// Every byte served goes through this loop: it must not allocate, lock or
// check checksums, which the reader does.
func (st *stream) frame(window []byte) error {
	room, err := st.conn.Room(framing + binlog.Event(window).Size())
	if err != nil {
		return broken(err)
	}
	var (
		sequence = st.conn.Sequence()
		start    = st.reader.Offset()
		byGTID   = st.req.ByGTID
		in, out  int
	)
	for len(window)-in >= binlog.HeaderSize {
		e := binlog.Event(window[in:])
		size := e.Size()
		if size < binlog.HeaderSize || size > len(e) || framing+size > len(room)-out || e.LogPos() != uint32(start)+uint32(in+size) {
			break
		}
		if byGTID && e.Kind().IsGTID() && !st.wanted(e[:size]) {
			break
		}
		putEvent(room[out:], e[:size], sequence)
		in, out, sequence = in+size, out+framing+size, sequence+1
	}
	st.conn.Filled(out, sequence)
	st.reader.SeekTo(start + binlog.Offset(in))
	return nil
}

// putEvent writes the packet for e at the start of room, and returns the copy of e.
func putEvent(room []byte, e binlog.Event, sequence uint8) binlog.Event {
	packet := room[:framing+len(e)]
	wire.PutHeader(packet, 1+len(e), sequence)
	packet[wire.HeaderSize] = mysql.OK_HEADER
	copy(packet[framing:], e)
	return packet[framing:]
}

// wanted reports whether a GTID reader gets the transaction that e opens.
func (st *stream) wanted(e binlog.Event) bool {
	opening, err := st.format.ParseGTID(e)
	return err == nil && !opening.ID.IsZero() && !st.held.Has(opening.ID)
}

// skip deals with a transaction that is not wanted.
func (st *stream) skip(opening binlog.Event) error {
	if opening.Kind() == binlog.KindAnonymousGTID {
		return fatal("Cannot replicate anonymous transaction when AUTO_POSITION = 1, at file %s, position %d; replicate past it by position", st.name, st.reader.Offset())
	}
	st.skipped = true
	return st.reader.SkipHeld(st.held, nil)
}
