package server

import (
	"strings"
	"time"

	"github.com/mysql-relay/relay/internal/status"
)

// Clients counts the connections, and what they were sent.
func (s *Server) Clients() status.Clients {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := status.Clients{
		Connected: len(s.sessions), Accepted: s.counts.connections.Load() - s.counts.refused.Load(), Refused: s.counts.refused.Load(),
		FailedLogins: s.counts.failedLogins.Load(), SentBytes: s.sentToGone,
	}
	for _, session := range s.sessions {
		c.SentBytes += session.conn.Sent()
	}
	return c
}

// Replicas describes the running dumps.
func (s *Server) Replicas() []status.Replica {
	replicas := []status.Replica{}
	primaryNow := time.Now().Add(s.upstream.ClockAhead())
	users := s.access.Load().accounts
	lags := s.log.Lags()
	for _, session := range s.allSessions() {
		p := session.snapshot()
		if !p.isDumping() {
			continue
		}
		file, offset := session.progress.Position()
		r := status.Replica{
			Connection: session.id, User: p.account.name, Address: session.address,
			Host: validText(p.replica.host), Program: validText(p.client.Program), ServerID: p.replica.serverID, UUID: validText(p.replica.uuid),
			Since: p.since, ByGTID: p.command == commandDumpGTID, TLS: p.client.TLSVersion, Compression: p.client.Compression(),
			File: file.Name, Position: offset, SentBytes: session.conn.Sent(),
		}
		if current := users[r.User]; current != nil {
			r.Filter = current.filter
		}
		if file.Name != "" {
			var oldest time.Time
			if r.LagBytes, oldest = lags.Of(file, offset); !oldest.IsZero() {
				r.LagSeconds = max(0, int64(primaryNow.Sub(oldest)/time.Second))
			}
		}
		replicas = append(replicas, r)
	}
	return replicas
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
