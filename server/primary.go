package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/server/proxy"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

// maxPendingSize bounds the SET statements that wait for a link to the primary.
const maxPendingSize = 4 << 20

// primarySession is the other half of a session whose user has a proxy account.
// It connects only when a statement needs the primary, so that a dump costs the
// primary nothing and works while it is down. A nil one stands for no account.
type primarySession struct {
	link *proxy.Link
	// With a filter, guard checks the account on a second connection, which the client cannot touch.
	guard     *proxy.Guard
	inspector proxy.Primary
	hangUps   []func() // one for each connection
	// pending holds the SET and USE statements that the relay answered before
	// there was a link. The primary gets them first.
	pending     []string
	pendingSize int
	// ranLast and ranBefore say whether the primary ran this statement and the one
	// before, and so has their warnings.
	ranLast, ranBefore bool
}

func (s *session) startProxy() {
	// A replica has no use for the primary, and must go on without it.
	if s.account.rights.proxy == nil || s.client.IsReplica {
		return
	}
	s.primary = &primarySession{}
	if s.sql.Database != "" {
		s.primary.pending = []string{useStatement(s.sql.Database)}
	}
}

func (p *primarySession) isOpen() bool { return p != nil && p.link != nil }

func (p *primarySession) close() {
	if p == nil {
		return
	}
	for _, hangUp := range p.hangUps {
		hangUp()
	}
	p.link, p.guard, p.inspector, p.hangUps = nil, nil, nil, nil
}

func (p *primarySession) beginStatement() {
	if p != nil {
		p.ranBefore, p.ranLast = p.ranLast, false
	}
}

// remember keeps a statement that changed the session, for a link yet to come.
func (p *primarySession) remember(text string, outcome query.Outcome) error {
	if p == nil || p.isOpen() || outcome.Changes == query.Nothing {
		return nil
	}
	if p.pendingSize += len(text); p.pendingSize > maxPendingSize {
		return result.Errorf(mysql.ER_OUT_OF_RESOURCES, "The relay cannot keep more SET statements while the primary is out of reach")
	}
	p.pending = append(p.pending, text)
	return nil
}

// forward has the primary answer a command.
func (s *session) forward(ctx context.Context, command []byte, more bool) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.primary.ranLast = true
	return s.useLink(ctx, func() error {
		// Every result is vetted as it comes, but by then a statement that writes has done so.
		if guard := s.primary.guard; guard != nil && guard.IsStale() {
			if err := s.vet(); err != nil {
				return err
			}
		}
		return s.primary.link.Forward(command, more)
	})
}

// useLink runs an exchange with the primary. If the link breaks, its locks and
// its transaction are gone, and the client must know: the session ends too.
func (s *session) useLink(ctx context.Context, exchange func() error) error {
	link, inspector := s.primary.link, s.primary.inspector
	stop := context.AfterFunc(ctx, func() {
		if link.Close(); inspector != nil {
			inspector.Close()
		}
	})
	err := exchange()
	_, refused := errors.AsType[*mysql.MyError](err)
	if stop() && (err == nil || refused || errors.Is(err, proxy.ErrRefused)) {
		return err
	}
	s.closing = true
	switch {
	case err == nil || errors.Is(err, proxy.ErrRefused):
		return err // the reply was complete
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return result.Errorf(mysql.ER_SERVER_SHUTDOWN, "The relay lost its connection to the primary: %v", err)
}

// connect opens the link, unless it is open.
func (s *session) connect(ctx context.Context) error {
	p := s.primary
	if p == nil {
		return s.needsProxy()
	}
	f, err := s.server.filters.Of(s.account.name)
	switch {
	case err != nil:
		return err
	case p.isOpen() && f != nil && (p.guard == nil || p.guard.Filter.Fingerprint() != f.Fingerprint()):
		s.closing = true // the grants can be checked only on a fresh link
		return result.Errorf(mysql.ER_SERVER_SHUTDOWN, "The filter of user '%s' has changed; connect again", s.account.name)
	case p.isOpen():
		return nil
	}
	if err := s.open(ctx, f); err != nil {
		p.close()
		return err
	}
	err = s.useLink(ctx, func() error {
		// As at a login, a collation that the primary lacks leaves its default.
		_, _ = p.link.Query(fmt.Sprintf("SET character_set_client = %d, character_set_results = %[1]d, collation_connection = %[1]d", s.client.Collation))
		for _, text := range p.pending {
			if _, err := p.link.Query(text); err != nil {
				return err
			}
		}
		return nil
	})
	if p.pending = nil; err != nil {
		s.closing = true // the client was told that these had worked
	}
	return err
}

// open logs in with the proxy account, and refuses one that can read more than f lets through.
func (s *session) open(ctx context.Context, f *filter.Filter) error {
	p := s.primary
	conn, err := s.dialPrimary(ctx)
	if err != nil {
		return err
	}
	var vet func() error
	if f != nil {
		// The link itself is checked first, since it keeps the global privileges that it logged in with.
		p.guard, vet = &proxy.Guard{Filter: f}, s.vet
		if err := s.checkGrants(conn); err != nil {
			return err
		}
		if p.inspector, err = s.dialPrimary(ctx); err != nil {
			return err
		}
		_, _ = p.inspector.Query("SET wait_timeout = 31536000") // it must outlast the link; the next check finds any fault
	}
	p.link = proxy.NewLink(conn, s.conn, s.reply().Status)
	p.link.Vet = vet
	return nil
}

func (s *session) dialPrimary(ctx context.Context) (proxy.Primary, error) {
	release, ok := s.server.takeLink()
	if !ok {
		return nil, result.Errorf(mysql.ER_CON_COUNT_ERROR, "Too many connections: the relay takes %d, counting those to the primary", s.server.limits.Connections)
	}
	conn, err := s.server.dialPrimary(ctx, *s.account.rights.proxy, proxy.Capabilities(s.client.Capabilities)...)
	if err != nil {
		release()
		return nil, result.Errorf(mysql.ER_CONNECT_TO_FOREIGN_DATA_SOURCE, "The relay cannot log in to the primary with the proxy account of '%s': %v", s.account.name, err)
	}
	s.primary.hangUps = append(s.primary.hangUps, func() { conn.Quit(); release() })
	return conn, nil
}

// vet checks the account again. A failure ends the session, whose variables may hold what it must not see.
func (s *session) vet() error {
	err := s.checkGrants(s.primary.inspector)
	s.closing = s.closing || err != nil
	return err
}

func (s *session) checkGrants(conn proxy.Primary) error {
	err := s.primary.guard.Check(conn.Query)
	if err == nil {
		return nil
	}
	// The reason may name what the filter hides, so only the operator is told.
	s.server.strangers.Warn("refused to pass a filtered user's statement to the primary", zap.String("user", s.account.name), zap.Error(err))
	return result.Errorf(mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR,
		"Access denied; user '%s' has a filter, and the grants of its proxy account reach past it or cannot be checked. relay check, or the relay's log, says which", s.account.name)
}
