package relaylog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog/objects"
)

// Reasons why a coordinate cannot be read.
var (
	// ErrNotYet means that it lies beyond the end of the log, and may still come.
	ErrNotYet = errors.New("the relay has not received it")
	// ErrUnknownFile means that the file is not stored and never will be.
	ErrUnknownFile = errors.New("no such file is stored")
	// ErrPastEnd means that the file is closed and shorter.
	ErrPastEnd = errors.New("the position is past the end of the file")
	// ErrInsideEvent means that no event starts there.
	ErrInsideEvent = errors.New("the position is not the start of an event")
	// ErrArchiveAway means that the answer lies with the archive, which has given none.
	ErrArchiveAway = errors.New("the archive cannot be read just now")
	// ErrEvicted means that the file was removed under its reader.
	ErrEvicted = errors.New("the file was removed to keep the log under max_size: raise log.max_size, and fetch the file from another source")
)

var errCutBack = errors.New("the log was cut back after a failed sync")

// PurgedError means that a reader needs transactions that are not stored.
type PurgedError struct{ Missing gtid.Set }

func (e *PurgedError) Error() string {
	return fmt.Sprintf("the transactions %v are no longer stored", e.Missing)
}

// AmbiguousError means that a coordinate fits more than one place in the log.
type AmbiguousError struct{ Choices []string }

func (e *AmbiguousError) Error() string {
	return "the coordinate could mean " + strings.Join(e.Choices, " or ") + ": name one of these, or connect by GTID"
}

// DamageError means that stored bytes are not those that were written.
type DamageError struct {
	Path   string // relative to the data folder
	Offset binlog.Offset
	Err    error
}

func (e *DamageError) Error() string {
	if errors.Is(e.Err, objects.ErrCorrupt) {
		return fmt.Sprintf("%s is damaged in the archive: %v; copy the file over it from a server or backup that has it", e.Path, e.Err)
	}
	return fmt.Sprintf("%s is damaged at offset %d: %v; 'relay verify --repair' fetches it again", e.Path, e.Offset, e.Err)
}

func (e *DamageError) Unwrap() error { return e.Err }

func isDamage(err error) bool {
	_, damaged := errors.AsType[*DamageError](err)
	return damaged
}

// InvalidEventError means that the writer refused an event and stored none of it.
type InvalidEventError struct {
	At  binlog.Position
	Err error
}

func (e *InvalidEventError) Error() string {
	return fmt.Sprintf("the event at %v is corrupt and was not stored: %v", e.At, e.Err)
}

func (e *InvalidEventError) Unwrap() error { return e.Err }

// SourceError means that the bytes could not be had, which says nothing
// against them: the same read may work later.
type SourceError struct{ Err error }

func (e *SourceError) Error() string { return e.Err.Error() }

func (e *SourceError) Unwrap() error { return e.Err }

// fault names the place of an error met while reading the file.
func (s *segment) fault(offset binlog.Offset, err error) error {
	if _, failed := errors.AsType[*SourceError](err); failed && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s at offset %d: %w", s.path(), offset, err)
	}
	if errors.Is(err, io.EOF) {
		err = binlog.ErrTruncated
	}
	return &DamageError{s.path(), offset, err}
}

func errShort(synced binlog.Offset) error {
	return fmt.Errorf("whole transactions end here, but %d bytes were synced", synced)
}
