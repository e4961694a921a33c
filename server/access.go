package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"reflect"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/server/login"
	"github.com/mysql-relay/relay/server/result"
)

var errRightsChanged = errors.New("the user was removed, or its rights changed")

// access is who may log in, and how. A reload replaces it whole.
type access struct {
	accounts   map[string]*account
	tls        *tls.Config
	requireTLS bool
}

// account is a user of the relay.
type account struct {
	name     string
	password conf.Secret
	filter   string // its name, for reports
	rights   rights
}

// rights is all that a session takes from its account. If any of it changes,
// the session ends, so that none goes on under old rules.
type rights struct {
	admin bool
	proxy *conf.Account
}

// Reload takes the users, filters and certificates of cfg, and disconnects the users
// that are gone or whose rights differ. After an error nothing has changed.
func (s *Server) Reload(cfg *conf.Config) error {
	tlsConfig, err := login.TLSConfig(cfg.Server, cfg.DataDir)
	if err != nil {
		return err
	}
	// First, so that no new password or proxy account works without its filter.
	if err := s.filters.Load(cfg); err != nil {
		return err
	}
	next := &access{accounts: map[string]*account{}, tls: tlsConfig, requireTLS: cfg.Server.RequireTLS}
	for name, user := range cfg.Users {
		next.accounts[name] = &account{name: name, password: user.Password, filter: user.Filter, rights: rights{admin: user.Admin, proxy: user.Proxy}}
	}
	s.access.Store(next)
	for _, session := range s.allSessions() {
		session.endUnlessAllowed()
	}
	return nil
}

func (s *session) endUnlessAllowed() {
	p := s.snapshot()
	if p.account == nil {
		return
	}
	access := s.server.access.Load()
	current := access.accounts[p.account.name]
	if current == nil || !reflect.DeepEqual(current.rights, p.account.rights) || access.requireTLS && p.client.TLSVersion == "" {
		s.logger().Info("disconnecting a client", zap.Error(errRightsChanged))
		s.end(errRightsChanged)
	}
}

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

// needAdmin refuses a statement to a user without admin rights.
func (s *session) needAdmin() error {
	if s.account.rights.admin {
		return nil
	}
	return result.Errorf(mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR,
		"Access denied; you need admin = true under [users.%s] in the relay's configuration for this operation", s.account.name)
}
