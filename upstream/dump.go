package upstream

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	heartbeatPeriod = time.Second

	flagNonBlocking = 0x1
	flagHeartbeatV2 = 0x2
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

// look returns nil if the server would send that dump.
func (s *server) look(ctx context.Context, req request) error {
	st, err := s.dump(ctx, req)
	if err == nil {
		st.close()
	}
	return err
}

// compressed asks for the configured compression, if the server offers it.
func (s *server) compressed(conn *client.Conn) error {
	offers := func(algorithm conf.Compression) bool {
		// Before 8.0.18 there was no such variable, and only zlib.
		list := cmp.Or(s.variables["protocol_compression_algorithms"], string(conf.Zlib))
		return strings.Contains(strings.ToLower(list), string(algorithm))
	}
	switch wanted := s.cfg.Compression; {
	case s.cfg.SemiSync && s.offersSemiSync() && !binlog.VersionAtLeast(s.variables["version"], 8, 0, 4):
		// Such a source may not understand a compressed acknowledgement, and its commits would hang.
	case wanted == conf.Zstd && offers(conf.Zstd):
		return conn.SetCapability(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM)
	case (wanted == conf.Zstd || wanted == conf.Zlib) && offers(conf.Zlib):
		return conn.SetCapability(mysql.CLIENT_COMPRESS)
	}
	return nil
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

// isRefusal reports whether the source says that it cannot send what was asked
// for, as opposed to a link that failed or another replica that took our place.
func isRefusal(err error) bool {
	e, ok := errors.AsType[*mysql.MyError](err)
	return ok && e.Code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG && !strings.Contains(e.Message, "same server_uuid")
}
