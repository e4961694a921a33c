// Package status describes a running relay. Each part of the relay fills in its
// own type; SQL, /status, the metrics and the page all read these.
package status

import (
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Relay is the whole state, and the document served at /status. It holds no secret.
type Relay struct {
	Version  string          `json:"version"`
	Host     string          `json:"host"`
	Listen   string          `json:"listen"`
	ServerID binlog.ServerID `json:"server_id"`
	UUID     string          `json:"server_uuid"`
	Started  time.Time       `json:"started"`
	Now      time.Time       `json:"now"`

	Upstream Upstream          `json:"upstream"`
	Log      Log               `json:"log"`
	Archive  *Archive          `json:"archive,omitempty"`
	Clients  Clients           `json:"clients"`
	Replicas []Replica         `json:"replicas"`
	Filters  map[string]Filter `json:"filters"`
	Problems []Problem         `json:"problems"`
}

// State is what the link to the primary is doing.
type State string

// The states of the link.
const (
	Following  State = "following"
	Connecting State = "connecting"
	Stopped    State = "stopped" // by STOP REPLICA
)

// Upstream is the link to the primary.
type Upstream struct {
	State State     `json:"state"`
	Since time.Time `json:"since"`
	// Address is the one followed now or last, or else the first configured.
	Address  string `json:"address"`
	User     string `json:"user"`
	TLS      string `json:"tls"`
	SemiSync bool   `json:"semi_sync"`
	// Changed lists the keys for which CHANGE REPLICATION SOURCE overrides the file.
	Changed []string `json:"changed,omitempty"`

	// Version, ServerID and UUID are empty until the primary has been reached.
	Version  string          `json:"version"`
	ServerID binlog.ServerID `json:"server_id"`
	UUID     string          `json:"server_uuid"`

	// The lags are nil when unknown: both while not following or not yet measured,
	// and LagBytes also if the account lacks REPLICATION CLIENT.
	LagBytes      *int64    `json:"lag_bytes"`
	LagSeconds    *int64    `json:"lag_seconds"`
	LastContact   time.Time `json:"last_contact,omitzero"`
	ReceivedBytes int64     `json:"received_bytes"`
	Connects      int64     `json:"connects"`

	Error     string    `json:"error,omitempty"`
	ErrorCode uint16    `json:"error_code,omitempty"` // MySQL's number for it
	ErrorAt   time.Time `json:"error_at,omitzero"`
}

// Log is the stored log.
type Log struct {
	File     string        `json:"file"`
	Position binlog.Offset `json:"position"`
	Executed string        `json:"gtid_executed"`
	Purged   string        `json:"gtid_purged"`
	Files    []File        `json:"files"`
	// Bytes is the size of the files on the local disk, and ArchiveOnlyBytes that of the rest.
	Bytes            int64 `json:"bytes"`
	ArchiveOnlyBytes int64 `json:"archive_only_bytes"`
	// DiskBytes and DiskFreeBytes are those of the file system that holds it.
	DiskBytes     int64 `json:"disk_bytes"`
	DiskFreeBytes int64 `json:"disk_free_bytes"`
}

// Archive is the object storage that closed files go to.
type Archive struct {
	URL string `json:"url"`
	// Files and Bytes are confirmed to be there; the pending ones are closed and not yet.
	Files        int   `json:"files"`
	Bytes        int64 `json:"bytes"`
	PendingFiles int   `json:"pending_files"`
	PendingBytes int64 `json:"pending_bytes"`

	Error        string    `json:"error,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
}

// File is one stored file.
type File struct {
	Name        string    `json:"name"`
	Bytes       int64     `json:"bytes"`
	Closed      time.Time `json:"closed,omitzero"`
	ArchiveOnly bool      `json:"archive_only,omitempty"`
}

// Clients counts connections of every kind. All but Connected count from the start.
type Clients struct {
	Connected    int    `json:"connected"`
	Accepted     uint64 `json:"accepted"`
	Refused      uint64 `json:"refused"`
	FailedLogins uint64 `json:"failed_logins"`
	SentBytes    int64  `json:"sent_bytes"`
}

// Replica is a client that is being sent the log. Host, Program and UUID are
// its own words, and may be anything.
type Replica struct {
	Connection uint32          `json:"connection"`
	User       string          `json:"user"`
	Filter     string          `json:"filter,omitempty"`
	Address    string          `json:"address"`
	Host       string          `json:"report_host,omitempty"`
	Program    string          `json:"program,omitempty"`
	ServerID   binlog.ServerID `json:"server_id"`
	UUID       string          `json:"server_uuid,omitempty"`
	Since      time.Time       `json:"since"`

	ByGTID      bool   `json:"by_gtid"`
	TLS         string `json:"tls,omitempty"`
	Compression string `json:"compression,omitempty"`

	// File is empty while the reader waits for a coordinate that the relay has yet to receive.
	File     string        `json:"file"`
	Position binlog.Offset `json:"position"`
	// LagBytes is how much is stored and not yet sent, and LagSeconds the age of the oldest of it.
	LagBytes   int64 `json:"lag_bytes"`
	LagSeconds int64 `json:"lag_seconds"`
	SentBytes  int64 `json:"sent_bytes"`
}

// Filter counts one filter's decisions since the start, over all its readers.
type Filter struct {
	Kept      int64 `json:"kept"`
	Changed   int64 `json:"changed"`
	Emptied   int64 `json:"emptied"`
	Stopped   int64 `json:"stopped"`
	Differed  int64 `json:"differed"`
	BytesRead int64 `json:"read_bytes"`
	BytesSent int64 `json:"sent_bytes"`
}

// Problem is a recent warning or error from the relay's own log.
type Problem struct {
	At      time.Time `json:"at"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Detail  string    `json:"detail,omitempty"`
	Count   int       `json:"count"`
}
