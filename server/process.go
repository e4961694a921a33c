package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/server/login"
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
