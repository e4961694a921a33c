package server

import (
	"crypto/tls"
	"errors"
	"reflect"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/conf"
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

// needAdmin refuses a statement to a user without admin rights.
func (s *session) needAdmin() error {
	if s.account.rights.admin {
		return nil
	}
	return result.Errorf(mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR,
		"Access denied; you need admin = true under [users.%s] in the relay's configuration for this operation", s.account.name)
}
