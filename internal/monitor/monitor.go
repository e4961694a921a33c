// Package monitor shows a running relay over HTTP: metrics, probes, a JSON
// document and a page. Everything is read-only and holds no secret.
package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/mysql-relay/relay/internal/monitor/page"
	"github.com/mysql-relay/relay/internal/status"
	"github.com/mysql-relay/relay/relaylog"
)

// maxConnections keeps HTTP clients from taking the descriptors that the log needs.
const maxConnections = 64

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

// Serve answers HTTP until ctx ends.
func (m *Monitor) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: m.handler(), ErrorLog: zap.NewStdLog(m.Logger), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 30 * time.Second,
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	ticker := time.NewTicker(page.SampleInterval)
	defer ticker.Stop()
	for {
		m.throughput.sample(time.Now(), m.Upstream.Report().ReceivedBytes, m.Server.Clients().SentBytes)
		select {
		case <-ticker.C:
		case err := <-served:
			return fmt.Errorf("serve HTTP: %w", err)
		case <-ctx.Done():
			_ = server.Close() // nothing is lost with it
			if err := <-served; !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		}
	}
}

func (m *Monitor) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry(), promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, nil) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		answerProbe(w, m.readiness(r.URL.Query().Has("following")))
	})
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = WriteJSON(w, m.Status()) // it fails only if the client has left
	})
	mux.Handle("GET /", page.Handler(func() (status.Relay, []page.Sample) { return m.Status(), m.throughput.history() }))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'")
		mux.ServeHTTP(w, r)
	})
}

// readiness does not ask for the primary unless told to: when that is lost,
// replicas need the relay most.
func (m *Monitor) readiness(mustFollow bool) error {
	end, _ := m.Log.End()
	switch {
	case end.File == "" || m.Upstream.Report().Version == "":
		return errors.New("the relay has received nothing from its primary yet")
	case mustFollow && !m.Upstream.Following():
		return errors.New("the relay is not following its primary")
	}
	return nil
}

func answerProbe(w http.ResponseWriter, fault error) {
	if fault != nil {
		http.Error(w, fault.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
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

// WriteJSON writes the document served at /status.
func WriteJSON(w io.Writer, s status.Relay) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(s)
}
