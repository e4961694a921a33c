package harness

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// Dump flags.
const (
	DumpNonBlocking = 0x1 // end with EOF instead of waiting for more
	DumpHeartbeatV2 = 0x2
)

// DumpRequest asks for a binary log. The zero value reads all of it and ends.
type DumpRequest struct {
	Mode      Mode          // by default ByPosition
	From      Position      // by default the start of the oldest file
	GTIDs     string        // with ByGTID, what the reader has already
	Follow    bool          // wait for more at the end of the log
	Flags     uint16        // further flags
	ServerID  uint32        // by default one that no other reader has
	Heartbeat time.Duration // none by default
	Setup     []string      // statements to run just before the dump
	Buffer    int           // bytes read at once; 256 KiB by default
}

// Stream is a raw dump. It checks packet numbers, and allocates nothing per event.
type Stream struct {
	// Timeout bounds each read from the socket. It starts as Patience.
	Timeout time.Duration

	conn       net.Conn
	inflater   *inflater // nil without compression
	buf        []byte
	start, end int // buf[start:end] is unread
	sequence   byte
	joined     []byte
}

// Dump starts a dump that lasts until t ends. A refusal comes from Next.
func (e Endpoint) Dump(t T, request DumpRequest) *Stream {
	t.Helper()
	s, err := e.TryDump(request)
	Check(t, err)
	t.Cleanup(s.Close)
	return s
}

// TryDump is Dump for any goroutine. The caller closes the stream.
func (e Endpoint) TryDump(request DumpRequest) (*Stream, error) {
	conn, err := e.Dial()
	if err != nil {
		return nil, err
	}
	if err := request.send(conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	s := &Stream{Timeout: Patience, conn: conn.Conn.Conn, buf: make([]byte, cmp.Or(request.Buffer, 256<<10)), sequence: 1}
	if e.Compression != 0 {
		s.inflater = &inflater{frames: bufio.NewReaderSize(s.conn, len(s.buf)), algorithm: e.Compression}
	}
	return s, nil
}

func (r DumpRequest) send(conn *client.Conn) error {
	setup := fmt.Sprintf("SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum, "+
		"@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d", r.Heartbeat.Nanoseconds())
	for _, statement := range append([]string{setup}, r.Setup...) {
		if _, err := conn.Execute(statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	if !r.Follow {
		r.Flags |= DumpNonBlocking
	}
	serverID, offset := cmp.Or(r.ServerID, 1<<30+conn.GetConnectionID()), cmp.Or(r.From.Offset, 4)

	le, packet := binary.LittleEndian, make([]byte, packetHeader)
	if r.Mode == ByGTID {
		set, err := mysql.ParseMysqlGTIDSet(r.GTIDs)
		if err != nil {
			return err
		}
		packet = le.AppendUint32(le.AppendUint16(append(packet, mysql.COM_BINLOG_DUMP_GTID), r.Flags), serverID)
		packet = le.AppendUint64(append(le.AppendUint32(packet, uint32(len(r.From.File))), r.From.File...), uint64(offset))
		packet = append(le.AppendUint32(packet, uint32(len(set.Encode()))), set.Encode()...)
	} else {
		packet = le.AppendUint16(le.AppendUint32(append(packet, mysql.COM_BINLOG_DUMP), uint32(offset)), r.Flags)
		packet = append(le.AppendUint32(packet, serverID), r.From.File...)
	}
	conn.ResetSequence()
	return conn.WritePacket(packet)
}

const (
	packetHeader = 4
	maxPayload   = 1<<24 - 1
)

// Close hangs up. It may be called while another goroutine is in Next.
func (s *Stream) Close() { _ = s.conn.Close() }

// Next returns the next event, which is valid until the following call. The
// error is io.EOF at the end of the log, and a *mysql.MyError for a refusal.
func (s *Stream) Next() (Event, error) {
	payload, err := s.packet()
	if len(payload) == maxPayload {
		s.joined = append(s.joined[:0], payload...)
		for len(payload) == maxPayload {
			payload, err = s.packet()
			s.joined = append(s.joined, payload...)
		}
		payload = s.joined
	}
	switch {
	case err != nil:
		return nil, err
	case len(payload) > EventHeaderSize && payload[0] == mysql.OK_HEADER:
		return payload[1:], nil
	case len(payload) >= 9 && payload[0] == mysql.ERR_HEADER:
		return nil, &mysql.MyError{Code: binary.LittleEndian.Uint16(payload[1:]), State: string(payload[4:9]), Message: string(payload[9:])}
	case len(payload) > 0 && payload[0] == mysql.EOF_HEADER:
		return nil, io.EOF
	default:
		return nil, fmt.Errorf("unexpected packet %.40x", payload)
	}
}

func (s *Stream) packet() ([]byte, error) {
	for {
		need := packetHeader
		if unread := s.buf[s.start:s.end]; len(unread) >= packetHeader {
			header := binary.LittleEndian.Uint32(unread)
			if byte(header>>24) != s.sequence && s.inflater == nil { // inside frames, mysqld's numbers jump
				return nil, fmt.Errorf("packet number %d, want %d", header>>24, s.sequence)
			}
			if need += int(header & maxPayload); len(unread) >= need {
				s.sequence++
				s.start += need
				return unread[packetHeader:need], nil
			}
		}
		if err := s.fill(need); err != nil {
			return nil, err
		}
	}
}

// fill reads until need bytes are unread.
func (s *Stream) fill(need int) error {
	s.start, s.end = 0, copy(s.buf, s.buf[s.start:s.end])
	if need > len(s.buf) {
		s.buf = slices.Grow(s.buf, need-len(s.buf))[:need]
	}
	if err := s.conn.SetReadDeadline(time.Now().Add(s.Timeout)); err != nil {
		return err
	}
	var packets io.Reader = s.conn
	if s.inflater != nil {
		packets = s.inflater
	}
	n, err := io.ReadAtLeast(packets, s.buf[s.end:], need-s.end)
	s.end += n
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF // a hang-up is not the end of the log
	}
	return err
}

// Drain reads to the end of the log and returns the size of all events.
func (s *Stream) Drain() (size int64, err error) {
	for {
		event, err := s.Next()
		if errors.Is(err, io.EOF) {
			return size, nil
		} else if err != nil {
			return size, err
		}
		size += int64(len(event))
	}
}

// All returns copies of the events up to the end of the log, or up to the error.
func (s *Stream) All() (events []Event, err error) {
	for {
		event, err := s.Next()
		if errors.Is(err, io.EOF) {
			return events, nil
		} else if err != nil {
			return events, err
		}
		events = append(events, slices.Clone(event))
	}
}

// Until returns a copy of the next event of one of the given types.
func (s *Stream) Until(t T, types ...EventType) Event {
	t.Helper()
	for {
		event, err := s.Next()
		if err != nil {
			t.Fatalf("waiting for %v: %v", types, err)
		}
		if slices.Contains(types, event.Type()) {
			return slices.Clone(event)
		}
	}
}
