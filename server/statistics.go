package server

import (
	"fmt"
	"strconv"
	"time"
)

func (g globals) Status() map[string]string {
	s := g.server
	var connected, running, dumping int
	for _, session := range s.allSessions() {
		p := session.snapshot()
		if connected++; p.command != commandSleep {
			running++
		}
		if p.isDumping() {
			dumping++
		}
	}
	algorithm := g.client.Compression()
	return map[string]string{
		"Aborted_connects":                  fmt.Sprint(s.counts.failedLogins.Load()),
		"Compression":                       onOff(algorithm != ""),
		"Compression_algorithm":             algorithm,
		"Connection_errors_max_connections": fmt.Sprint(s.counts.refused.Load()),
		"Connections":                       fmt.Sprint(s.counts.connections.Load()),
		"Questions":                         fmt.Sprint(s.counts.questions.Load()),
		"Relay_readers":                     strconv.Itoa(dumping),
		"Slave_running":                     onOff(s.upstream.Following()),
		"Ssl_cipher":                        g.client.TLSCipher,
		"Ssl_version":                       g.client.TLSVersion,
		"Threads_connected":                 strconv.Itoa(connected),
		"Threads_running":                   strconv.Itoa(running),
		"Uptime":                            strconv.Itoa(int(time.Since(s.started).Seconds())),
	}
}

// statistics is the answer to COM_STATISTICS. Clients read the uptime from its start.
func (s *Server) statistics() string {
	uptime, questions := time.Since(s.started).Seconds(), s.counts.questions.Load()
	return fmt.Sprintf("Uptime: %d  Threads: %d  Questions: %d  Slow queries: 0  Opens: 0  Flush tables: 0  Open tables: 0  Queries per second avg: %.3f",
		int(uptime), len(s.allSessions()), questions, float64(questions)/max(uptime, 1))
}
