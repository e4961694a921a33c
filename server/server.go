// Package server speaks MySQL's server protocol to replicas, CDC clients and
// DBAs: it logs them in, answers their SQL, and hands dumps to a Sender.
package server

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/server/login"
)

// Options is what a Server is made from.
type Options struct {
	Config      *conf.Config
	Identity    relaylog.Identity
	Upstream    Upstream
	DialPrimary DialPrimary
	Log         *relaylog.Log
	Filters     Filters
	Sender      Sender
	Logger      *zap.Logger
	// Limits is DefaultLimits if left zero.
	Limits Limits
}

// Server accepts clients and keeps track of their sessions.
type Server struct {
	id          binlog.ServerID
	uuid        uuid.UUID
	upstream    Upstream
	dialPrimary DialPrimary
	log         *relaylog.Log
	filters     Filters
	sender      Sender
	limits      Limits
	logger      *zap.Logger
	// strangers logs what anyone who reaches the port can cause, a few lines a second at most.
	strangers *zap.Logger
	started   time.Time

	access atomic.Pointer[access]
	port   atomic.Int32
	counts struct{ connections, refused, failedLogins, questions atomic.Uint64 }

	mu         sync.Mutex // guards the fields below
	sessions   map[uint32]*session
	dumps      map[replicaKey]*session
	logins     int // sessions that have yet to log in
	links      int // to the primary, for proxy accounts
	lastID     uint32
	sentToGone int64 // bytes sent in sessions that have ended
}

// New returns a server that is ready to Serve. It makes the self-signed
// certificate if it needs one and the data folder has none.
func New(o Options) (*Server, error) {
	if o.Limits == (Limits{}) {
		o.Limits = DefaultLimits()
	}
	s := &Server{
		id: o.Identity.ServerID, uuid: o.Identity.UUID, upstream: o.Upstream, dialPrimary: o.DialPrimary,
		log: o.Log, filters: o.Filters, sender: o.Sender, limits: o.Limits, logger: o.Logger,
		strangers: o.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
			return zapcore.NewSamplerWithOptions(core, time.Second, 5, 0)
		})),
		started:  time.Now(),
		sessions: map[uint32]*session{},
		dumps:    map[replicaKey]*session{},
		// Some clients KILL their old id when they reconnect. After a restart,
		// that id must not be someone else's.
		lastID: rand.Uint32N(1000) * 1_000_000, //nolint:gosec // ids are no secret
	}
	return s, s.Reload(o.Config)
}

// Serve accepts clients until ctx ends, then closes the listener and every
// session and waits for them.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if address, ok := listener.Addr().(*net.TCPAddr); ok {
		s.port.Store(int32(address.Port))
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			if session := s.admit(ctx, socket); session != nil {
				running.Go(session.run)
			}
		case ctx.Err() != nil:
			return nil // the listener was closed to stop
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept clients: %w", err)
		default: // such as a lack of descriptors, which passes
			s.strangers.Warn("cannot accept a client", zap.Error(err))
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// admit registers a session for socket, or refuses it and returns nil.
func (s *Server) admit(ctx context.Context, socket net.Conn) *session {
	s.counts.connections.Add(1)
	session, reason := s.register(ctx, socket)
	if session == nil {
		s.counts.refused.Add(1)
		s.strangers.Warn("refused a client", zap.Stringer("client", socket.RemoteAddr()), zap.String("reason", reason))
		// A new socket's buffer is empty, so this cannot hold up the accept loop.
		conn := wire.NewConn(socket)
		_ = login.Refuse(conn, mysql.NewError(mysql.ER_CON_COUNT_ERROR, "Too many connections: "+reason))
		_ = conn.Close()
	}
	return session
}

func (s *Server) register(ctx context.Context, socket net.Conn) (admitted *session, refusal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.sessions)+s.links >= s.limits.Connections:
		return nil, fmt.Sprintf("the relay takes %d", s.limits.Connections)
	case s.logins >= s.limits.Logins:
		return nil, fmt.Sprintf("%d logins are in progress", s.limits.Logins)
	}
	for s.lastID++; s.lastID == 0 || s.sessions[s.lastID] != nil; {
		s.lastID++
	}
	admitted = newSession(ctx, s, s.lastID, socket)
	s.sessions[s.lastID] = admitted
	s.logins++
	return admitted, ""
}

func (s *Server) loginEnded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins--
}

// takeLink counts a connection to the primary, unless the limit is reached.
func (s *Server) takeLink() (release func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions)+s.links >= s.limits.Connections {
		return nil, false
	}
	s.links++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.links--
	}, true
}

func (s *Server) forget(ended *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, ended.id)
	s.sentToGone += ended.conn.Sent()
}
