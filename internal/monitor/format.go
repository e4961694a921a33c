package monitor

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"github.com/mysql-relay/relay/internal/status"
)

// WriteText writes the state for a terminal.
func WriteText(to io.Writer, s status.Relay) error {
	w := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = printable(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // Flush reports a failure
	}
	up, log, ago := s.Upstream, s.Log, func(t time.Time) string { return status.Span(s.Now.Sub(t)) }

	line("Relay", fmt.Sprintf("%s on %s, server id %d, up %s", s.Version, s.Listen, s.ServerID, ago(s.Started)))
	line("Upstream", fmt.Sprintf("%s, %s for %s", up.Address, up.State, ago(up.Since)))
	if up.State == status.Following {
		line("", fmt.Sprintf("MySQL %s, %s%s", up.Version, up.Lag(), map[bool]string{true: ", semi-sync"}[up.SemiSync]))
	}
	for fault := range strings.Lines(up.Error) {
		line("", strings.TrimSpace(fault))
	}
	if len(up.Changed) > 0 {
		line("", "CHANGE REPLICATION SOURCE overrides the file's "+strings.Join(up.Changed, ", "))
	}
	if log.File == "" {
		line("Log", "empty")
	} else {
		line("Log", fmt.Sprintf("ends at %s:%d; %s, %s on disk, %s free", log.File, log.Position,
			english.Plural(len(log.Files), "file", ""), status.Bytes(log.Bytes), status.Bytes(log.DiskFreeBytes)))
	}
	if a := s.Archive; a != nil {
		if line("Archive", a.URL+": "+a.Holdings()); a.Error != "" {
			line("", fmt.Sprintf("failing for %s: %s", ago(a.FailingSince), a.Error))
		}
	}
	if log.Executed != "" {
		line("GTIDs", log.Executed)
	}
	if log.Purged != "" {
		line("Purged", log.Purged)
	}
	line("Replicas", fmt.Sprint(len(s.Replicas)))
	if len(s.Replicas) > 0 {
		line()
		line("HOST", "SERVER ID", "USER", "FILTER", "LINK", "POSITION", "LAG")
	}
	for _, r := range s.ByLag() {
		line(r.Name(), fmt.Sprint(r.ServerID), r.User, r.Filter, r.Link(), fmt.Sprintf("%s:%d", r.File, r.Position), r.Lag())
	}
	return w.Flush()
}

// printable keeps a client's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// WriteJSON writes the document served at /status.
func WriteJSON(w io.Writer, s status.Relay) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(s)
}
