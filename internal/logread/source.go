package logread

import (
	"context"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Stretch is the part of one file that is yet to be read.
type Stretch struct {
	*binlog.Scanner
	File   string
	Format *binlog.Format
	// Closed is set once a Rotate or Stop event has been read.
	Closed bool
}

// Source is a log, from near the start of a selection to the end of its last file.
type Source interface {
	// Next returns a Stretch that stands at a transaction, or at an event
	// outside any, which the caller then reads whole. At the end it returns io.EOF.
	Next(ctx context.Context) (*Stretch, error)
	// Fault explains an error in the event at an offset, with the transactions
	// before whole intact. It returns nil if the event can now be read after all.
	Fault(ctx context.Context, err error, at, whole binlog.Offset) error
	// Missing says why the start of the selection is not to be had, or is nil.
	Missing() error
	// Progress returns how many bytes have been read, and how many there are.
	Progress() (done, total int64)
	Close()
}

func (s *Stretch) verify(e binlog.Event) error {
	kind := e.Kind()
	if s.Closed = kind == binlog.KindRotate || kind == binlog.KindStop; kind != binlog.KindFormatDescription {
		return s.Format.Verify(e)
	}
	format, err := binlog.ParseFormat(e) // a replica's relay log has several
	s.Format = &format
	return err
}
