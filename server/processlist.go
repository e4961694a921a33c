package server

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

// owns reports whether this session's user may see and kill p.
func (s *session) owns(p process) bool {
	return s.account.rights.admin || p.account != nil && p.account.name == s.account.name
}

var processColumns = []result.Column{
	{Name: "Id", Type: result.Int}, {Name: "User", Type: result.Text}, {Name: "Host", Type: result.Text},
	{Name: "db", Type: result.Text, Nullable: true}, {Name: "Command", Type: result.Text}, {Name: "Time", Type: result.Int32},
	{Name: "State", Type: result.Text, Nullable: true}, {Name: "Info", Type: result.Text, Nullable: true},
}

func (s *session) showProcesses(full bool) *result.Set {
	const shortInfo = 100
	var rows []result.Row
	end, _ := s.server.log.End()
	for _, other := range s.server.allSessions() {
		p := other.snapshot()
		if !s.owns(p) {
			continue
		}
		user, info := "unauthenticated user", p.statement
		if p.account != nil {
			user = p.account.name
		}
		if query.MayHoldSecret(info) {
			info = "(a statement that may hold a password)"
		} else if !full {
			info = strings.ToValidUTF8(info[:min(len(info), shortInfo)], "")
		}
		rows = append(rows, result.Row{
			result.Unsigned(other.id), result.String(user), result.String(other.address),
			textOrNull(p.database), result.String(string(p.command)), result.Signed(int64(time.Since(p.since).Seconds())),
			result.String(other.state(p, end)), textOrNull(info),
		})
	}
	return result.Table(processColumns, rows...)
}

func (s *session) state(p process, end binlog.Position) string {
	switch {
	case p.command == commandConnect:
		return "login"
	case p.command == commandQuery:
		return "executing"
	case !p.isDumping():
		return ""
	}
	switch file, offset := s.progress.Position(); {
	case file.Name == "":
		return "Waiting for the relay to receive the requested position"
	case end == binlog.Position{File: file.Name, Offset: offset}:
		return "Source has sent all binlog to replica; waiting for more updates"
	}
	return "Sending binlog event to replica"
}

func textOrNull(text string) result.Value {
	if text == "" {
		return result.Value{}
	}
	return result.String(text)
}

func (s *session) kill(ctx context.Context, statement query.Kill, parameters []result.Value) error {
	value, err := s.sql.Value(ctx, statement.ID, parameters)
	if err != nil {
		return err
	}
	var target *session
	if id := query.Number(value); id >= 0 && id <= math.MaxUint32 {
		s.server.mu.Lock()
		target = s.server.sessions[uint32(id)]
		s.server.mu.Unlock()
	}
	if target == nil {
		return result.Errorf(mysql.ER_NO_SUCH_THREAD, "Unknown thread id: %.20s", value.Text)
	}
	p := target.snapshot()
	switch {
	case !s.owns(p):
		return result.Errorf(mysql.ER_KILL_DENIED_ERROR, "You are not owner of thread %d", target.id)
	case target == s:
		s.closing = !statement.QueryOnly
		return errInterrupted
	case !statement.QueryOnly || p.isDumping():
		s.logger().Info("killed a connection", zap.Uint32("target", target.id))
		target.end(errKilled)
	case p.cancelCommand != nil:
		p.cancelCommand(errInterrupted)
	}
	return nil
}
