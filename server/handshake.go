package server

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/server/login"
	"github.com/mysql-relay/relay/server/result"
)

// logIn runs the handshake, within the time limit.
func (s *session) logIn() error {
	defer s.server.loginEnded()
	if err := s.socket.SetDeadline(time.Now().Add(s.server.limits.LoginTime)); err != nil {
		return err
	}
	access := s.server.access.Load()
	host, _, _ := net.SplitHostPort(s.address)
	handshake := login.Handshake{
		ConnectionID: s.id, Version: s.server.version(), Host: host, TLS: access.tls, RequireTLS: access.requireTLS,
		Password: func(user string) (string, bool) {
			if account := access.accounts[user]; account != nil {
				return account.password.Reveal(), true
			}
			return "", false
		},
	}
	client, err := handshake.Run(s.conn)
	if err != nil {
		return s.refuseLogin(client.User, access, err)
	}

	s.update(func(p *process) {
		p.account, p.client, p.database = access.accounts[client.User], &client, client.Database
		p.enter(commandSleep, "")
	})
	s.sql.User, s.sql.Host, s.sql.Database = client.User, host, client.Database
	s.sql.Collation = charset.CollationName(int(client.Collation))
	s.multiStatements = client.Capabilities&mysql.CLIENT_MULTI_STATEMENTS != 0
	s.startProxy()
	s.endUnlessAllowed() // a reload may have passed this session by during its login

	if err := errors.Join(s.reply().OK(), s.conn.Flush()); err != nil {
		return err
	}
	if codec := client.Codec(); codec != nil {
		s.conn.Compress(codec)
	}
	return s.socket.SetDeadline(time.Time{})
}

func (s *session) refuseLogin(user string, access *access, cause error) error {
	s.server.counts.failedLogins.Add(1)
	if errors.Is(cause, wire.ErrTooLarge) || errors.Is(cause, wire.ErrOutOfOrder) {
		cause = fmt.Errorf("%w: %w", mysql.NewDefaultError(mysql.ER_HANDSHAKE_ERROR), cause)
	}
	refusal, isRefusal := errors.AsType[*mysql.MyError](cause)
	if isRefusal {
		_ = errors.Join(result.Writer{To: s.conn}.Error(refusal), s.conn.Flush())
	}
	fields := []zap.Field{zap.String("client", s.address)}
	switch {
	case isRefusal && refusal.Code == mysql.ER_ACCESS_DENIED_ERROR && access.accounts[user] == nil:
		// The name is not logged: it may be a password typed in the wrong place.
		s.server.strangers.Warn("refused a login: no such user", fields...)
	case isRefusal || errors.Is(cause, login.ErrTLS):
		s.server.strangers.Warn("refused a login", append(fields, zap.Error(cause))...)
	default: // health checks connect and leave
		s.server.strangers.Debug("a client left before logging in", append(fields, zap.Error(cause))...)
	}
	return cause
}
