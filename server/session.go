package server

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/server/dump"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

// MySQL's defaults for wait_timeout and net_write_timeout.
const (
	defaultIdleTimeout  = 8 * time.Hour
	defaultWriteTimeout = time.Minute
)

// farewellTime is how long a dump that was ended has to tell its reader why.
const farewellTime = 2 * time.Second

// session is one client's connection. Other goroutines use only id, address,
// end, progress and, under mu, process.
type session struct {
	server  *Server
	id      uint32
	socket  net.Conn // under any TLS, so that closing it never waits
	address string   // the client's
	conn    *wire.Conn
	ctx     context.Context
	end     context.CancelCauseFunc

	sql             query.Session
	multiStatements bool
	prepared        preparedStatements
	primary         *primarySession // nil unless the user has a proxy account
	progress        dump.Progress
	closing         bool // after the current reply

	mu sync.Mutex
	// The session's own goroutine is the only writer, and reads without mu.
	process
}

func newSession(ctx context.Context, server *Server, id uint32, socket net.Conn) *session {
	s := &session{server: server, id: id, socket: socket, address: socket.RemoteAddr().String(), conn: wire.NewConn(socket)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.sql = query.Session{ID: id, Globals: globals{s}}
	s.enter(commandConnect, "")
	return s
}

func (s *session) run() {
	defer func() {
		// Clients' text reaches a large third-party parser. A fault there costs one connection.
		if cause := recover(); cause != nil {
			s.logger().Error("a session panicked", zap.Any("cause", cause), zap.Stack("stack"))
		}
		s.primary.close()
		s.server.forget(s)
		s.end(nil)
		_ = s.socket.Close()
	}()
	defer context.AfterFunc(s.ctx, s.interrupt)()
	if s.logIn() != nil {
		return
	}
	for !s.closing && s.ctx.Err() == nil {
		if err := s.serveCommand(); err != nil {
			s.logger().Debug("a client left", zap.Error(err))
			return
		}
	}
}

// interrupt ends whatever read or write the session is waiting in.
func (s *session) interrupt() {
	if _, explained := errors.AsType[*mysql.MyError](context.Cause(s.ctx)); explained {
		time.AfterFunc(farewellTime, func() { _ = s.socket.Close() })
	} else {
		_ = s.socket.Close()
	}
}

func (s *session) logger() *zap.Logger {
	logger := s.server.logger.With(zap.Uint32("connection", s.id), zap.String("client", s.address))
	if account := s.snapshot().account; account != nil {
		return logger.With(zap.String("user", account.name))
	}
	return logger
}

// reply returns a writer for the answer to the current command.
func (s *session) reply() result.Writer {
	const lasting = mysql.SERVER_STATUS_IN_TRANS | mysql.SERVER_STATUS_AUTOCOMMIT |
		mysql.SERVER_STATUS_NO_BACKSLASH_ESCAPED | mysql.SERVER_STATUS_IN_TRANS_READONLY
	w := result.Writer{To: s.conn}
	if s.primary.isOpen() {
		w.Status = s.primary.link.Status & lasting
		return w
	}
	if s.sql.Setting("autocommit").Text != "OFF" {
		w.Status |= mysql.SERVER_STATUS_AUTOCOMMIT
	}
	if s.dialect().NoBackslashEscapes { // drivers escape values by this, from their first statement on
		w.Status |= mysql.SERVER_STATUS_NO_BACKSLASH_ESCAPED
	}
	return w
}

// timeout returns a session variable that counts seconds, or fallback if it is not set.
func (s *session) timeout(name string, fallback time.Duration) time.Duration {
	const year = 365 * 24 * 60 * 60
	if value := s.sql.Setting(name); !value.IsNull() {
		return time.Duration(min(max(query.Number(value), 1), year)) * time.Second
	}
	return fallback
}
