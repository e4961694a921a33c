package server

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/server/proxy"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

// serveCommand reads one command and answers it. An error ends the session.
func (s *session) serveCommand() error {
	s.conn.ReadTimeout = s.timeout("wait_timeout", defaultIdleTimeout)
	s.conn.WriteTimeout = s.timeout("net_write_timeout", defaultWriteTimeout)
	s.conn.SetSequence(0)
	packet, err := s.conn.ReadPacket(s.commandSize())
	if err != nil {
		s.explainReadError(err)
		return err
	}

	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	s.update(func(p *process) { p.cancelCommand = cancel })
	if err := s.dispatch(ctx, packet); err != nil && !errors.Is(err, proxy.ErrRefused) {
		s.primary.beginStatement() // the error is the relay's
		s.sql.Diagnostics = query.Diagnostics{Error: result.AsMySQL(err)}
		if err := s.reply().Error(s.sql.Diagnostics.Error); err != nil {
			return err
		}
	}
	s.update(func(p *process) {
		p.database, p.cancelCommand = s.sql.Database, nil
		p.enter(commandSleep, "")
	})
	return s.conn.Flush()
}

// commandSize lets a user with a proxy account send all that the primary takes:
// drivers size their batches by its max_allowed_packet.
func (s *session) commandSize() int {
	if s.primary == nil {
		return s.server.limits.CommandSize
	}
	allowed, _ := strconv.Atoi(s.server.upstream.Variables()["max_allowed_packet"])
	return max(allowed, s.server.limits.CommandSize)
}

func (s *session) explainReadError(cause error) {
	var failure *mysql.MyError
	switch {
	case errors.Is(cause, wire.ErrTooLarge):
		failure = result.Errorf(mysql.ER_NET_PACKET_TOO_LARGE, "Got a packet bigger than the relay's limit of %d bytes", s.commandSize())
	case errors.Is(cause, wire.ErrOutOfOrder):
		failure = mysql.NewDefaultError(mysql.ER_NET_PACKETS_OUT_OF_ORDER)
	case errors.Is(cause, wire.ErrBadFrame):
		failure = mysql.NewDefaultError(mysql.ER_NET_UNCOMPRESS_ERROR)
	default:
		return
	}
	s.logger().Warn("dropped a client", zap.Error(cause))
	_ = errors.Join(s.reply().Error(failure), s.conn.Flush())
	// The client reads the reply only once it has sent the rest, and closing on
	// unread bytes would reset the connection first.
	if s.socket.SetReadDeadline(time.Now().Add(farewellTime)) == nil {
		_, _ = io.Copy(io.Discard, s.socket)
	}
}

// dispatch answers a command, or returns the error that is its answer.
func (s *session) dispatch(ctx context.Context, packet []byte) error {
	if len(packet) == 0 {
		return errMalformed
	}
	s.server.counts.questions.Add(1)
	switch body := packet[1:]; packet[0] {
	case mysql.COM_QUIT:
		s.closing = true
		return nil
	case mysql.COM_PING:
		return s.ping(ctx, packet)
	case mysql.COM_QUERY:
		return s.query(ctx, string(body))
	case mysql.COM_INIT_DB:
		return s.query(ctx, useStatement(string(body)))
	case mysql.COM_REGISTER_SLAVE:
		return s.registerReplica(body)
	case mysql.COM_BINLOG_DUMP, mysql.COM_BINLOG_DUMP_GTID:
		return s.dump(ctx, packet)
	case mysql.COM_STMT_PREPARE:
		return s.prepare(ctx, packet)
	case mysql.COM_STMT_EXECUTE, mysql.COM_STMT_FETCH, mysql.COM_STMT_RESET, mysql.COM_STMT_CLOSE, mysql.COM_STMT_SEND_LONG_DATA:
		return s.usePrepared(ctx, packet)
	case mysql.COM_FIELD_LIST:
		return s.forward(ctx, packet, false)
	case mysql.COM_REFRESH:
		return s.refresh(ctx, packet)
	case mysql.COM_STATISTICS:
		return s.conn.WritePacket([]byte(s.server.statistics()))
	case mysql.COM_PROCESS_INFO:
		return s.query(ctx, "SHOW PROCESSLIST")
	case mysql.COM_PROCESS_KILL:
		if len(body) != 4 {
			return errMalformed
		}
		return s.query(ctx, fmt.Sprint("KILL ", binary.LittleEndian.Uint32(body)))
	case mysql.COM_SET_OPTION:
		if len(body) != 2 {
			return errMalformed
		}
		s.multiStatements = binary.LittleEndian.Uint16(body) == mysql.MYSQL_OPTION_MULTI_STATEMENTS_ON
		return s.reply().EOF()
	case mysql.COM_RESET_CONNECTION:
		s.sql.Reset()
		s.prepared = preparedStatements{}
		s.primary.close()
		s.startProxy()
		return s.reply().OK()
	default:
		return mysql.NewDefaultError(mysql.ER_UNKNOWN_COM_ERROR)
	}
}

var errMalformed = mysql.NewDefaultError(mysql.ER_MALFORMED_PACKET)

func useStatement(database string) string {
	return "USE `" + strings.ReplaceAll(database, "`", "``") + "`"
}
