package status

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Name is what the replica calls itself, or else its IP address.
func (r Replica) Name() string {
	host, _, _ := net.SplitHostPort(r.Address)
	return cmp.Or(r.Host, host)
}

// Link says in a few words how the replica is being served.
func (r Replica) Link() string {
	mode := "position"
	if r.ByGTID {
		mode = "GTID"
	}
	return strings.Join(slices.DeleteFunc([]string{mode, r.TLS, r.Compression}, func(s string) bool { return s == "" }), ", ")
}

// Lag says how far behind the relay the replica is.
func (r Replica) Lag() string {
	if r.File == "" {
		return "ahead of the relay"
	}
	return lag(&r.LagBytes, r.LagSeconds)
}

// Lag says how far behind its source the relay is.
func (u Upstream) Lag() string {
	if u.LagSeconds == nil {
		return "lag unknown"
	}
	return lag(u.LagBytes, *u.LagSeconds)
}

func lag(bytes *int64, seconds int64) string {
	age := Span(time.Duration(seconds) * time.Second)
	switch {
	case seconds == 0 && (bytes == nil || *bytes == 0):
		return "up to date"
	case bytes == nil || *bytes == 0:
		return age + " behind"
	}
	return Bytes(*bytes) + ", " + age + " behind"
}

// Holdings says what the archive has, and what it has yet to get.
func (a Archive) Holdings() string {
	text := english.Plural(a.Files, "file", "") + ", " + Bytes(a.Bytes)
	if a.PendingFiles > 0 {
		text += "; " + english.Plural(a.PendingFiles, "file", "") + " (" + Bytes(a.PendingBytes) + ") to upload"
	}
	return text
}

// ByLag returns the replicas, the furthest behind first.
func (s Relay) ByLag() []Replica {
	return slices.SortedStableFunc(slices.Values(s.Replicas), func(a, b Replica) int { return cmp.Compare(b.LagBytes, a.LagBytes) })
}

// Bytes writes a size for people.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Span writes a length of time for people, in at most two units.
func Span(d time.Duration) string {
	switch s := int64(max(d, 0) / time.Second); {
	case s < 120:
		return fmt.Sprintf("%d s", s)
	case s < 3600:
		return fmt.Sprintf("%d min", s/60)
	case s < 48*3600:
		return fmt.Sprintf("%d h %d min", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%d days", s/86400)
	}
}
