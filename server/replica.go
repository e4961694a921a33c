package server

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/server/dump"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

// replica is what a reader has said of itself.
type replica struct {
	registered bool
	serverID   binlog.ServerID
	uuid       string
	host       string
	port       uint16
}

// replicaKey identifies a reader across its connections: by its uuid or, if it
// has none, by its server id. The user is part of it, so that one user cannot
// end another's dump.
type replicaKey struct {
	user, uuid string
	serverID   binlog.ServerID
}

func (s *session) registerReplica(body []byte) error {
	c := binlog.Cursor{Rest: body}
	text := func() []byte { return c.Bytes(int(c.Uint(1))) }
	r := replica{registered: true, serverID: binlog.ServerID(c.Uint(4)), host: string(text()), uuid: s.replicaUUID()}
	text() // report_user
	text() // report_password
	if r.port = uint16(c.Uint(2)); c.Short {
		return errMalformed
	}
	s.update(func(p *process) { p.replica = r })
	return s.reply().OK()
}

func (s *session) replicaUUID() string {
	const uuidLength = 36
	text := s.sql.UserVariable("replica_uuid", "slave_uuid").Text
	return strings.ToLower(text[:min(len(text), uuidLength)])
}

// dump sends the log. As with MySQL, the connection closes afterwards.
func (s *session) dump(ctx context.Context, packet []byte) error {
	req, err := dump.ParseRequest(packet)
	if err != nil {
		return err
	}
	s.completeRequest(&req)
	s.closing = true
	s.primary.close()
	s.update(func(p *process) {
		p.replica.serverID, p.replica.uuid = req.ServerID, s.replicaUUID()
		if p.enter(commandDump, ""); req.ByGTID {
			p.command = commandDumpGTID
		}
	})
	defer s.replaceOlderDump()()

	s.logger().Info("dump started", zap.Uint32("server_id", uint32(req.ServerID)), zap.Bool("by_gtid", req.ByGTID), zap.Stringer("from", req.Start))
	err = s.server.sender.Send(ctx, s.conn, req)
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		s.logger().Warn("dump refused", zap.Error(err))
		return refusal
	}
	// Any other error packet would stop a replica for good, where a closed
	// connection makes it try again.
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.logger().Warn("dropped a reader that had stopped reading", zap.Uint32("server_id", uint32(req.ServerID)))
	} else {
		s.logger().Info("dump ended", zap.Error(err))
	}
	return nil
}

// completeRequest adds what the reader has set in its session.
func (s *session) completeRequest(req *dump.Request) {
	const shortest, longest = float64(time.Millisecond), float64(4_294_967 * time.Second) // MySQL's range
	if period := query.Number(s.sql.UserVariable("source_heartbeat_period", "master_heartbeat_period")); period > 0 {
		req.Heartbeat = time.Duration(min(max(period, shortest), longest))
	}
	req.Checksum = strings.ToUpper(s.sql.UserVariable("source_binlog_checksum", "master_binlog_checksum").Text)
	req.Mirror = s.sql.UserVariable("relay_mirror").Text
	req.User, req.Progress = s.account.name, &s.progress
	req.IsMysqld = s.client.HasChannel
	req.MariaDB = s.sql.UserVariable("mariadb_slave_capability").Text != ""
	req.WriteTimeout = s.timeout("net_write_timeout", 0)
}

// replaceOlderDump ends a dump that the same replica left behind, and returns
// the function that withdraws this one.
func (s *session) replaceOlderDump() (withdraw func()) {
	key := replicaKey{user: s.account.name, uuid: s.replica.uuid}
	if key.uuid == "" {
		if key.serverID = s.replica.serverID; key.serverID == 0 {
			return func() {}
		}
	}
	server := s.server
	server.mu.Lock()
	defer server.mu.Unlock()
	if older := server.dumps[key]; older != nil {
		older.end(result.Errorf(mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG,
			"A replica with the same server_uuid/server_id as this replica has connected to the source, from %s", s.sql.Host))
	}
	server.dumps[key] = s
	return func() {
		server.mu.Lock()
		defer server.mu.Unlock()
		if server.dumps[key] == s {
			delete(server.dumps, key)
		}
	}
}

func (s *Server) showReplicas(legacy bool) *result.Set {
	names := []string{"Server_Id", "Host", "Port", "Source_Id", "Replica_UUID"}
	if legacy {
		names = []string{"Server_id", "Host", "Port", "Master_id", "Slave_UUID"}
	}
	columns := make([]result.Column, len(names))
	for i, typ := range []result.Type{result.Uint32, result.Text, result.Uint32, result.Uint32, result.Text} {
		columns[i] = result.Column{Name: names[i], Type: typ}
	}
	var rows []result.Row
	for _, session := range s.allSessions() {
		if r := session.snapshot().replica; r.registered && session.ctx.Err() == nil {
			rows = append(rows, result.Row{
				result.Unsigned(r.serverID), result.String(r.host), result.Unsigned(r.port), result.Unsigned(s.id), result.String(r.uuid),
			})
		}
	}
	return result.Table(columns, rows...)
}
