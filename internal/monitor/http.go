package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/mysql-relay/relay/internal/monitor/page"
	"github.com/mysql-relay/relay/internal/status"
)

// maxConnections keeps HTTP clients from taking the descriptors that the log needs.
const maxConnections = 64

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
