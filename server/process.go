package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/server/login"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

// command is what a session is doing, in the words of SHOW PROCESSLIST.
type command string

const (
	commandConnect  command = "Connect"
	commandSleep    command = "Sleep"
	commandQuery    command = "Query"
	commandDump     command = "Binlog Dump"
	commandDumpGTID command = "Binlog Dump GTID"
)

var (
	errKilled      = errors.New("ended by KILL")
	errInterrupted = mysql.NewDefaultError(mysql.ER_QUERY_INTERRUPTED)
)

// process is what other goroutines may see of a session.
type process struct {
	account  *account      // nil before login
	client   *login.Client // likewise
	database string
	replica  replica

	command       command
	statement     string
	since         time.Time
	cancelCommand context.CancelCauseFunc // nil between commands
}

func (p *process) enter(c command, statement string) {
	p.command, p.statement, p.since = c, statement, time.Now()
}

func (p *process) isDumping() bool { return p.command == commandDump || p.command == commandDumpGTID }

func (s *session) snapshot() process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}

func (s *session) update(change func(*process)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.process)
}

// allSessions returns the sessions in the order of their ids.
func (s *Server) allSessions() []*session {
	s.mu.Lock()
	sessions := slices.Collect(maps.Values(s.sessions))
	s.mu.Unlock()
	slices.SortFunc(sessions, func(a, b *session) int { return cmp.Compare(a.id, b.id) })
	return sessions
}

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
