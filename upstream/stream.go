package upstream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	readSize = 256 << 10

	semiSyncMagic    = 0xef
	semiSyncWantsAck = 0x1
)

// stream is a running dump.
type stream struct {
	conn     *Conn
	packets  *wire.Conn
	semiSync bool
	start    binlog.Position // from the opening Rotate
	// generation is what a relay says of the file at start; nil from a mysqld.
	generation *relaylog.Generation
	format     binlog.Format // of the latest format description
	large      []byte        // holds an event that is larger than a read
}

// inBatches has next call end between batches of events, and always before it waits.
func (st *stream) inBatches(end func() (awaited bool, _ error)) {
	st.conn.socket.endBatch, st.packets.ReadTimeout = end, 0 // the socket sets its own deadline
}

// errDumpEnded is the end of the log for a look, and a shutdown for a replica.
var errDumpEnded = errors.New("the source ended the dump")

// next returns the next event, valid until the next call, and whether the
// primary waits for its acknowledgement.
func (st *stream) next() (e binlog.Event, wantsAck bool, err error) {
	packet := st.packets.TakeReady()
	if packet == nil {
		if packet, err = st.readPacket(); err != nil {
			return nil, false, linkError(err)
		}
	}
	switch {
	case len(packet) > 0 && packet[0] == mysql.ERR_HEADER:
		return nil, false, parseError(packet)
	case len(packet) > 0 && packet[0] == mysql.EOF_HEADER:
		return nil, false, errDumpEnded
	case len(packet) <= binlog.HeaderSize || packet[0] != mysql.OK_HEADER:
		return nil, false, errors.New("the source sent a packet that is no event")
	}
	e = packet[1:]
	if st.semiSync {
		if e[0] != semiSyncMagic || len(e) < 2+binlog.HeaderSize {
			return nil, false, errors.New("an event lacks its semi-sync header: the plugin was removed, or the link corrupts data")
		}
		wantsAck, e = e[1]&semiSyncWantsAck != 0, e[2:]
	}
	if e, err = binlog.ParseEvent(e); err != nil {
		return nil, false, fmt.Errorf("the source sent a corrupt event, which was not stored: %w", err)
	}
	if wantsAck {
		st.packets.SetSequence(1) // as if the acknowledgement had been packet 0
	}
	switch e.Kind() { //nolint:exhaustive // the others need nothing
	case binlog.KindFormatDescription:
		if st.format, err = binlog.ParseFormat(e); err != nil {
			return nil, false, fmt.Errorf("the source sent a corrupt format description, which was not stored: %w", err)
		}
	case binlog.KindHeartbeat, binlog.KindHeartbeatV2:
		st.large = nil
	}
	return e, wantsAck, nil
}

// readPacket reads a packet in place, or else into one buffer that is kept
// until the primary is idle.
func (st *stream) readPacket() ([]byte, error) {
	size, err := st.packets.NextSize()
	if err != nil {
		return nil, err
	}
	if size <= readSize-wire.HeaderSize {
		return st.packets.ReadPart(size)
	}
	prefix := 1
	if st.semiSync {
		prefix += 2
	}
	start, err := st.packets.Peek(prefix + binlog.HeaderSize)
	if err != nil {
		return nil, err
	}
	if size = binlog.Event(start[prefix:]).Size(); size > binlog.MaxEventSize {
		return nil, fmt.Errorf("the source announces an event of %d bytes; the limit is %d, above what MySQL can write", size, binlog.MaxEventSize)
	}
	if size += prefix; cap(st.large) < size {
		if outgrown := cap(st.large); outgrown > wire.MaxPart {
			st.large = nil
			debug.FreeOSMemory() // or old and new would be resident together
		}
		st.large = make([]byte, 0, size+size/8)
	}
	return st.packets.AppendPacket(st.large[:0], size)
}

func linkError(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the source has been silent for %v, heartbeats included", silenceTimeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the source closed the connection")
	}
	return err
}

// nextStored returns the next event that is no heartbeat.
func (st *stream) nextStored() (e binlog.Event, wantsAck bool, err error) {
	for {
		if e, wantsAck, err = st.next(); err != nil || !e.Kind().IsHeartbeat() {
			return e, wantsAck, err
		}
	}
}

// readFormat reads the format description that follows the opening Rotate.
func (st *stream) readFormat() (relaylog.Fingerprint, error) {
	e, _, err := st.nextStored()
	if err != nil {
		return "", err
	}
	if e.Kind() != binlog.KindFormatDescription {
		return "", fmt.Errorf("the source sent a %v event instead of a format description", e.Kind())
	}
	return relaylog.FingerprintOf(&st.format), nil
}

// readPrevious reads the Previous_gtids that follows the format description of
// a look from the start of a file, where there is one.
func (st *stream) readPrevious() (gtid.Set, error) {
	e, _, err := st.nextStored()
	if errors.Is(err, errDumpEnded) || err == nil && e.Kind() != binlog.KindPreviousGTIDs {
		return gtid.Set{}, nil
	}
	if err != nil {
		return gtid.Set{}, err
	}
	return st.format.ParsePreviousGTIDs(e)
}

func (st *stream) acknowledge(pos binlog.Position) error {
	return st.packets.WriteAside(append(binary.LittleEndian.AppendUint64([]byte{semiSyncMagic}, uint64(pos.Offset)), pos.File...))
}

func (st *stream) close() { st.conn.Close() }
