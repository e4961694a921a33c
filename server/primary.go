package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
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
	link    *proxy.Link
	release func() // gives back the link's place under the limit
	// pending holds the SET and USE statements that the relay answered before
	// there was a link. The primary gets them first.
	pending     []string
	pendingSize int
	// filter is the one against which the link's grants were checked, if any.
	filter *filter.Filter
	// ranLast says whose warnings SHOW WARNINGS means.
	ranLast bool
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
	if p.isOpen() {
		p.link.Quit()
		p.release()
		*p = primarySession{}
	}
}

func (p *primarySession) newStatement() {
	if p != nil {
		p.ranLast = false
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

func (s *session) needsProxy() error {
	return result.Errorf(mysql.ER_NOT_SUPPORTED_YET,
		`This statement needs the primary, and user '%s' has no proxy account. In the relay's configuration, add proxy = { user = "...", password = "..." } under [users.%[1]s]`,
		s.account.name)
}

// belongsToPrimary decides for the statements that are not evaluated.
func (s *session) belongsToPrimary(statement query.Statement) bool {
	switch statement.(type) {
	// A snapshot takes its coordinate under a lock on the primary, where the
	// relay's own could be behind.
	case query.ShowLogStatus, query.Other, query.Prepare:
		return s.primary != nil
	}
	return false
}

// primaryEvaluates decides for a statement that the relay has tried, with the given outcome and error.
func (s *session) primaryEvaluates(ctx context.Context, c call, statement query.Evaluable, outcome query.Outcome, err error) bool {
	switch {
	case s.primary == nil, c.binary && outcome.Changes == query.Nothing:
		return false
	case statement.IsDiagnostic():
		return s.primary.ranLast
	case errors.Is(err, query.ErrNeedsPrimary), outcome.Reads&query.Coordinate != 0, outcome.Changes == query.Transaction:
		return true
	case errors.Is(err, errNoPrimaryYet):
		return false
	case outcome.Reads&query.Own != 0:
		return outcome.Changes != query.Nothing // later statements read what it sets there
	case err != nil, s.primary.isOpen():
		return true
	}
	// The primary is the better judge of a setting, if it is there to ask.
	asks := outcome.Changes == query.Settings || s.primary.pendingSize+len(c.text) > maxPendingSize
	return asks && s.server.upstream.Following() && s.connect(ctx) == nil
}

// checkPrepareSource keeps PREPARE from carrying the relay's own statements, such as KILL, to the primary.
func (s *session) checkPrepareSource(ctx context.Context, prepare query.Prepare) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	var rows [][]string
	err := s.useLink(ctx, func() (err error) {
		rows, err = s.primary.link.Query("SELECT " + prepare.Source)
		return err
	})
	if err != nil {
		return err
	}
	if len(rows) == 1 {
		inner, err := query.Parse(rows[0][0], s.server.version())
		if _, evaluable := inner.(query.Evaluable); err != nil || evaluable || s.belongsToPrimary(inner) {
			return cmp.Or(err, s.checkNames(rows[0][0]))
		}
	}
	return result.Errorf(mysql.ER_UNSUPPORTED_PS, "This statement acts on the relay, so it cannot be prepared on the primary")
}

// ping also keeps an open link from timing out, and reports its loss.
func (s *session) ping(ctx context.Context, packet []byte) error {
	if s.primary.isOpen() {
		return s.forward(ctx, packet, false)
	}
	return s.reply().OK()
}

// refresh passes on COM_REFRESH, but not the flags that stand for the refused
// RESET REPLICA and RESET BINARY LOGS. They take only RELOAD, which snapshots need too.
func (s *session) refresh(ctx context.Context, packet []byte) error {
	const resetReplica, resetLogs = 0x40, 0x80
	switch {
	case len(packet) < 2:
		return errMalformed
	case packet[1]&(resetReplica|resetLogs) != 0:
		return refusedStatement("RESET through COM_REFRESH")
	}
	return s.forward(ctx, packet, false)
}

func refusedStatement(what string) error {
	return result.Errorf(mysql.ER_NOT_SUPPORTED_YET, "The relay does not support %s, and does not pass it to the primary", what)
}

// checkNames refuses a filtered user the view in which MySQL 8 names every
// table to every account, whatever its grants.
func (s *session) checkNames(statement string) error {
	const view = "TABLESPACES_EXTENSIONS"
	f, err := s.server.filters.Of(s.account.name)
	if f != nil && strings.Contains(strings.ToUpper(statement), view) {
		return result.Errorf(mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, "Access denied; user '%s' has a filter, and %s lists every table", s.account.name, view)
	}
	return err
}

// forwardCall sends a statement's text, in a spelling that the primary knows.
func (s *session) forwardCall(ctx context.Context, command byte, c call) error {
	if err := s.checkNames(c.text); err != nil {
		return err
	}
	if _, ok := c.statement.(query.ShowLogStatus); ok {
		c.text = binlog.LogStatusStatement(s.server.version())
	}
	return s.forward(ctx, append([]byte{command}, c.text...), c.more)
}

// forward has the primary answer a command.
func (s *session) forward(ctx context.Context, command []byte, more bool) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.primary.ranLast = true
	return s.useLink(ctx, func() error { return s.primary.link.Forward(command, more) })
}

// useLink runs an exchange with the primary. If the link breaks, its locks and
// its transaction are gone, and the client must know: the session ends too.
func (s *session) useLink(ctx context.Context, exchange func() error) error {
	stop := context.AfterFunc(ctx, s.primary.link.Close)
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
	case p.isOpen() && f != nil && (p.filter == nil || p.filter.Fingerprint() != f.Fingerprint()):
		s.closing = true // the grants can be checked only on a fresh link
		return result.Errorf(mysql.ER_SERVER_SHUTDOWN, "The filter of user '%s' has changed; connect again", s.account.name)
	case p.isOpen():
		return nil
	}
	release, ok := s.server.takeLink()
	if !ok {
		return result.Errorf(mysql.ER_CON_COUNT_ERROR, "Too many connections: the relay takes %d, counting those to the primary", s.server.limits.Connections)
	}
	conn, err := s.dialPrimary(ctx, f)
	if err != nil {
		release()
		return err
	}
	p.link, p.release, p.filter = proxy.NewLink(conn, s.conn, s.reply().Status), release, f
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

// dialPrimary logs in with the proxy account, and refuses one that can read more than f lets through.
func (s *session) dialPrimary(ctx context.Context, f *filter.Filter) (proxy.Primary, error) {
	conn, err := s.server.dialPrimary(ctx, *s.account.rights.proxy, proxy.Capabilities(s.client.Capabilities)...)
	if err != nil {
		return nil, result.Errorf(mysql.ER_CONNECT_TO_FOREIGN_DATA_SOURCE, "The relay cannot log in to the primary with the proxy account of '%s': %v", s.account.name, err)
	}
	if f == nil {
		return conn, nil
	}
	if err := proxy.CheckGrants(conn.Query, f); err != nil {
		conn.Quit()
		// The reason may name what the filter hides, so only the operator is told.
		s.server.strangers.Warn("refused to pass a filtered user's statement to the primary", zap.String("user", s.account.name), zap.Error(err))
		return nil, result.Errorf(mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR,
			"Access denied; user '%s' has a filter, and the grants of its proxy account reach past it or cannot be checked. relay check, or the relay's log, says which", s.account.name)
	}
	return conn, nil
}
