package server

import (
	"context"
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

// call is one run of a statement.
type call struct {
	text       string
	statement  query.Statement
	parameters []result.Value
	// binary is set for a prepared statement, and more if another follows in the same command.
	binary, more bool
}

func (s *session) replyTo(c call) result.Writer {
	reply := s.reply()
	if reply.Binary = c.binary; c.more {
		reply.Status |= mysql.SERVER_MORE_RESULTS_EXISTS
	}
	if s.sql.Diagnostics.Warning != nil {
		reply.Warnings = 1
	}
	return reply
}

// query answers COM_QUERY. Several statements are judged one by one, so that
// none reaches the primary behind another.
func (s *session) query(ctx context.Context, text string) (err error) {
	for c := (call{more: true}); c.more && err == nil; {
		d := s.dialect()
		if c.text, text = text, ""; s.multiStatements {
			c.text, text = query.Cut(c.text, d)
		}
		c.more = text != ""
		if c.statement, err = query.Parse(c.text, d); err == nil {
			err = s.execute(ctx, c)
		}
	}
	return err
}

func (s *session) dialect() query.Dialect {
	d := s.sql.Dialect(s.server.version(), s.server.upstream.Variables()["sql_mode"])
	if s.primary.isOpen() { // it knows of settings that the relay cannot evaluate
		d.NoBackslashEscapes = s.primary.link.Status&mysql.SERVER_STATUS_NO_BACKSLASH_ESCAPED != 0
	}
	return d
}

func (s *session) execute(ctx context.Context, c call) error {
	s.update(func(p *process) { p.enter(commandQuery, c.text) })
	if _, looksBack := c.statement.(query.ShowDiagnostics); !looksBack {
		s.sql.BeginStatement()
		s.primary.beginStatement()
	}
	switch statement := c.statement.(type) {
	case query.Evaluable:
		return s.evaluate(ctx, c, statement)
	case query.Prepare:
		if err := s.checkPrepareSource(ctx, statement); err != nil {
			return err
		}
		c.text = statement.Text()
	}
	if s.belongsToPrimary(c.statement) {
		return s.forwardCall(ctx, mysql.COM_QUERY, c)
	}
	set, err := s.answer(ctx, c)
	if errors.Is(err, query.ErrNeedsPrimary) {
		return result.Errorf(mysql.ER_NOT_SUPPORTED_YET, "The relay cannot evaluate this statement's argument; give it as a plain value")
	} else if err != nil {
		return err
	}
	return s.replyTo(c).Set(set)
}

func (s *session) evaluate(ctx context.Context, c call, statement query.Evaluable) error {
	outcome, err := s.sql.Run(ctx, statement, c.parameters)
	switch {
	case s.primaryEvaluates(ctx, c, outcome, err):
		if err := s.forwardCall(ctx, mysql.COM_QUERY, c); err != nil {
			return err
		}
		outcome.Apply() // a dump takes its settings from the relay's copy
		return nil
	case errors.Is(err, query.ErrNeedsPrimary):
		return s.needsProxy()
	case err != nil:
		return err
	}
	if err := s.primary.remember(c.text, outcome); err != nil {
		return err
	}
	outcome.Apply()
	return s.replyTo(c).Set(outcome.Set)
}

// answer carries out one of the relay's own statements. A nil set stands for OK.
func (s *session) answer(ctx context.Context, c call) (*result.Set, error) {
	switch statement := c.statement.(type) {
	case query.ShowDiagnostics:
		return s.sql.Diagnostics.Show(statement), nil
	case query.ShowLogs:
		return s.server.showLogs(), nil
	case query.ShowLogStatus:
		return s.server.showLogStatus(), nil
	case query.ShowEvents:
		return s.showEvents(ctx, statement)
	case query.ShowReplicaStatus:
		return s.server.showReplicaStatus(statement.Legacy), nil
	case query.Administrative:
		return nil, s.administer(ctx, statement, c.parameters)
	case query.ShowReplicas:
		return s.server.showReplicas(statement.Legacy), nil
	case query.ShowProcesses:
		return s.showProcesses(statement.Full), nil
	case query.Kill:
		return nil, s.kill(ctx, statement, c.parameters)
	case query.Refused:
		return nil, refusedStatement(statement.What)
	case query.Other:
		if err := statement.SyntaxError(); err != nil {
			return nil, result.Errorf(mysql.ER_PARSE_ERROR,
				"You have an error in your SQL syntax, or it is SQL that the relay passes on only for a user with proxy: %.200v", err)
		}
	}
	return nil, s.needsProxy()
}
