package server

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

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
	case query.ShowDiagnostics:
		return s.primary != nil && s.primary.ranLast
	}
	return false
}

// primaryEvaluates decides for a statement that the relay has tried, with the given outcome and error.
func (s *session) primaryEvaluates(ctx context.Context, c call, outcome query.Outcome, err error) bool {
	switch {
	case s.primary == nil, c.binary && outcome.Changes == query.Nothing:
		return false
	case errors.Is(err, query.ErrNeedsPrimary), outcome.Reads&query.Coordinate != 0, outcome.Changes == query.Transaction:
		return true
	case outcome.Reads&query.Diagnostic != 0 && outcome.Changes == query.Nothing:
		return s.primary.ranBefore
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
		// These are the bytes that the primary will parse, whatever the session has set for results.
		rows, err = s.primary.link.Query("SELECT CAST(CAST(" + prepare.Source + " AS CHAR) AS BINARY) LIMIT 1")
		if s.primary.guard != nil && err != nil { // its text may quote a value
			return cmp.Or(s.vet(), err)
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(rows) == 1 {
		inner, err := query.Parse(rows[0][0], s.dialect())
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
