// Package monitor shows a running relay over HTTP: metrics, probes, a JSON
// document and a page. Everything is read-only and holds no secret.
package monitor

import (
	"os"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/status"
	"github.com/mysql-relay/relay/relaylog"
)

// Upstream is the link to the primary.
type Upstream interface {
	Report() status.Upstream
	// Following reports whether events reach the relay, through any relays above it.
	Following() bool
}

// Server is the side that clients connect to.
type Server interface {
	Clients() status.Clients
	Replicas() []status.Replica
}

// Monitor gathers the state of the relay's parts.
type Monitor struct {
	Version  string
	Listen   string // where replicas connect
	Identity relaylog.Identity
	DataDir  string

	Upstream Upstream
	Log      *relaylog.Log
	Server   Server
	Filters  func() map[string]status.Filter
	Recorder *Recorder
	Logger   *zap.Logger

	throughput throughput
}

// Status returns the state now.
func (m *Monitor) Status() status.Relay {
	host, _ := os.Hostname()
	return status.Relay{
		Version: m.Version, Host: host, Listen: m.Listen, ServerID: m.Identity.ServerID, UUID: m.Identity.UUID.String(),
		Started: m.Recorder.started, Now: time.Now(),
		Upstream: m.Upstream.Report(), Log: m.logStatus(), Archive: m.archiveStatus(), Clients: m.Server.Clients(), Replicas: m.Server.Replicas(),
		Filters: m.Filters(), Problems: m.Recorder.recent(),
	}
}

func (m *Monitor) archiveStatus() *status.Archive {
	if a, ok := m.Log.ArchiveStatus(); ok {
		return new(status.Archive(a))
	}
	return nil
}

func (m *Monitor) logStatus() status.Log {
	end, executed := m.Log.End()
	s := status.Log{File: end.File, Position: end.Offset, Executed: executed.String(), Purged: m.Log.Purged().String(), Files: []status.File{}}
	files, names := m.Log.Listing()
	for i, f := range files {
		s.Files = append(s.Files, status.File{Name: names[i], Bytes: int64(f.Size), Closed: f.Modified, ArchiveOnly: f.Remote})
		if f.Remote {
			s.ArchiveOnlyBytes += int64(f.Size)
		} else {
			s.Bytes += int64(f.Size)
		}
	}
	s.DiskBytes, s.DiskFreeBytes = DiskSpace(m.DataDir)
	return s
}

// DiskSpace returns the size of the file system that holds dir and what is free of it, or zeros.
func DiskSpace(dir string) (total, free int64) {
	var fs syscall.Statfs_t
	if syscall.Statfs(dir, &fs) != nil {
		return 0, 0
	}
	return int64(fs.Blocks) * int64(fs.Bsize), int64(fs.Bavail) * int64(fs.Bsize) //nolint:unconvert // the types differ between systems
}
