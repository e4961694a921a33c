package upstream

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	heartbeatPeriod = time.Second
	readSize        = 256 << 10

	flagNonBlocking = 0x1
	flagHeartbeatV2 = 0x2

	semiSyncMagic    = 0xef
	semiSyncWantsAck = 0x1
)

// request says which dump to ask for.
type request struct {
	start binlog.Position
	have  *gtid.Set // if not nil, ask by GTID instead
	// fingerprint tells a relay upstream which file of that name is meant.
	fingerprint relaylog.Fingerprint
	// replica is who follows. Without one the dump is only a look: it ends with
	// the log, displaces nobody, and counts as no acknowledgement.
	replica  *relaylog.Identity
	semiSync bool
}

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

// dump opens a connection of its own to the server, and reads the opening Rotate.
func (s *server) dump(ctx context.Context, req request) (*stream, error) {
	conn, err := Connect(ctx, s.cfg, s.address, s.cfg.Account, s.compressed)
	if err != nil {
		return nil, err
	}
	st := &stream{conn: conn, semiSync: req.semiSync}
	if err = s.confirmIdentity(conn); err == nil {
		err = st.open(req)
	}
	if denied, ok := errors.AsType[*mysql.MyError](err); ok && (denied.Code == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR || denied.Code == mysql.ER_ACCESS_DENIED_ERROR) {
		err = fmt.Errorf("%w; on the primary, GRANT REPLICATION SLAVE ON *.* to the upstream user", err)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return st, nil
}

func (st *stream) open(req request) error {
	// 'NONE' says that checksums are understood, and keeps one off the first Rotate.
	settings := fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d, @relay_mirror = '%[2]s'",
		heartbeatPeriod.Nanoseconds(), mysql.Escape(string(cmp.Or(req.fingerprint, "any"))))
	if req.replica != nil {
		settings += fmt.Sprintf(", @slave_uuid = '%[1]v', @replica_uuid = '%[1]v'", req.replica.UUID)
	}
	if req.semiSync {
		settings += ", @rpl_semi_sync_slave = 1, @rpl_semi_sync_replica = 1"
	}
	if _, err := st.conn.Query(settings); err != nil {
		return err
	}

	st.packets = st.conn.Packets()
	st.packets.ReadTimeout, st.packets.WriteTimeout = silenceTimeout, silenceTimeout
	st.packets.SetReadSize(readSize)
	if req.replica != nil {
		if err := st.register(req.replica.ServerID); err != nil {
			return fmt.Errorf("registering as a replica: %w", err)
		}
	}
	if err := st.packets.Command(req.encode()); err != nil {
		return err
	}
	e, _, err := st.next()
	if err == nil && e.Kind() == binlog.KindIgnorable {
		if err = json.Unmarshal(st.format.Body(e), &st.generation); err == nil {
			e, _, err = st.next()
		}
	}
	if err != nil {
		return err
	}
	if !e.IsArtificialRotate() {
		return fmt.Errorf("the dump opens with a %v event instead of a Rotate", e.Kind())
	}
	st.start, err = st.format.ParseRotate(e)
	return err
}

func (st *stream) register(id binlog.ServerID) error {
	// Host, user, password, port, rank and source id stay empty, as a replica's do by default.
	packet := binary.LittleEndian.AppendUint32([]byte{mysql.COM_REGISTER_SLAVE}, uint32(id))
	if err := st.packets.Command(append(packet, make([]byte, 3+2+4+4)...)); err != nil {
		return err
	}
	reply, err := st.packets.ReadPacket(maxGreeting)
	if err == nil && len(reply) > 0 && reply[0] == mysql.ERR_HEADER {
		return parseError(reply)
	}
	return err
}

func (req request) encode() []byte {
	flags, id := uint16(flagHeartbeatV2|flagNonBlocking), binlog.ServerID(0)
	if req.replica != nil {
		flags, id = flagHeartbeatV2, req.replica.ServerID
	}
	le := binary.LittleEndian
	if req.have == nil {
		b := le.AppendUint32([]byte{mysql.COM_BINLOG_DUMP}, uint32(req.start.Offset))
		return append(le.AppendUint32(le.AppendUint16(b, flags), uint32(id)), req.start.File...)
	}
	set := req.have.AppendEncoded(nil)
	b := le.AppendUint32(le.AppendUint16([]byte{mysql.COM_BINLOG_DUMP_GTID}, flags), uint32(id))
	b = le.AppendUint64(le.AppendUint32(b, 0), uint64(binlog.FirstOffset)) // no file name
	return append(le.AppendUint32(b, uint32(len(set))), set...)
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

// isRefusal reports whether the source says that it cannot send what was asked
// for, as opposed to a link that failed or another replica that took our place.
func isRefusal(err error) bool {
	e, ok := errors.AsType[*mysql.MyError](err)
	return ok && e.Code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG && !strings.Contains(e.Message, "same server_uuid")
}
