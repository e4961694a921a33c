// Package page draws the status page. The server renders all of it, through
// html/template, so that clients' text stays text; the script only reloads it.
package page

import (
	"embed"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/mysql-relay/relay/internal/status"
)

// The page lists this many; /status has them all.
const (
	listedReplicas = 100
	listedFiles    = 8
	drawnReplicas  = 60
)

// lateSeconds is the lag from which a link is shown as behind.
const lateSeconds = 10

//go:embed page.html assets
var files embed.FS

var layout = template.Must(template.New("page.html").Funcs(template.FuncMap{"bytes": status.Bytes, "health": health}).ParseFS(files, "page.html"))

// Handler serves the page and its assets.
func Handler(state func() (status.Relay, []Sample)) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /assets/{name}", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = layout.Execute(w, newView(state())) // it fails only if the client has left
	})
	return mux
}

// view is the state, arranged for the template.
type view struct {
	status.Relay

	Plot        plot
	Listed      []status.Replica // the furthest behind first
	Drawn       []status.Replica
	NewestFiles []status.File
	Late        int // replicas
}

func newView(s status.Relay, samples []Sample) view {
	v := view{Relay: s, Plot: newPlot(samples)}
	byLag := s.ByLag()
	v.Listed, v.Drawn = byLag[:min(len(byLag), listedReplicas)], byLag[:min(len(byLag), drawnReplicas)]
	for _, r := range byLag {
		if r.LagSeconds >= lateSeconds {
			v.Late++
		}
	}
	v.NewestFiles = slices.Clone(s.Log.Files[max(0, len(s.Log.Files)-listedFiles):])
	slices.Reverse(v.NewestFiles)
	return v
}

// Ago says how long before now t was.
func (v view) Ago(t time.Time) string { return status.Span(v.Now.Sub(t)) }

// UpstreamHealth is the class that colours the link to the primary.
func (v view) UpstreamHealth() string {
	switch up := v.Upstream; {
	case up.State == status.Connecting:
		return "bad"
	case up.State == status.Stopped, up.LagSeconds != nil && *up.LagSeconds >= lateSeconds:
		return "late"
	}
	return "good"
}

// DiskUsed is the percentage of the file system that is taken.
func (v view) DiskUsed() int64 { return 100 - 100*v.Log.DiskFreeBytes/max(v.Log.DiskBytes, 1) }

func health(r status.Replica) string {
	if r.File == "" || r.LagSeconds >= lateSeconds {
		return "late"
	}
	return "good"
}
