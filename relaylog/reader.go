package relaylog

import (
	"errors"
	"io"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// Reader goes through the log at its own pace, one file at a time. Its Scanner
// ends at a whole transaction; Refresh tells what follows. While it is open,
// its file and all later ones are kept.
type Reader struct {
	*binlog.Scanner
	segment *segment
	file    *pinned
	head    *head
	ahead   *pinned // the next file, on its way from the archive

	hidesRotates bool
	hiddenAt     binlog.Offset // where this closed file seems to end; 0 until that is known
}

func openReader(s *segment) (*Reader, error) {
	file, err := s.pin()
	if err != nil {
		return nil, err
	}
	return file.read()
}

// read hands the file over to a Reader.
func (p *pinned) read() (*Reader, error) {
	_, h, err := p.withHead()
	if err != nil {
		return nil, err
	}
	return &Reader{Scanner: binlog.NewScanner(p, binlog.FirstOffset, p.segment.end()), segment: p.segment, file: p, head: h}, nil
}

// Close lets go of the file.
func (r *Reader) Close() {
	r.Release()
	if r.file.Close(); r.ahead != nil {
		r.ahead.Close()
	}
}

// Evicted reports whether max_size has removed the file. It stays readable, so
// that an event can be finished, but takes up space until the Reader is closed.
func (r *Reader) Evicted() bool { return r.segment.removed.Load() }

// File describes the file that is being read.
func (r *Reader) File() File { return r.segment.describe() }

// Position is where the next event starts.
func (r *Reader) Position() binlog.Position {
	return binlog.Position{File: r.segment.name, Offset: r.Offset()}
}

// Generation is that of the file.
func (r *Reader) Generation() Generation {
	return r.segment.log.view().manifest.generation(r.segment.generation)
}

// Format is the file's format description.
func (r *Reader) Format() *binlog.Format { return &r.head.format }

// Fingerprint is that of the file.
func (r *Reader) Fingerprint() Fingerprint { return r.head.fingerprint }

// Previous is the file's Previous_gtids.
func (r *Reader) Previous() gtid.Set { return r.head.previous }

// HeadEnd is where the file's transactions start.
func (r *Reader) HeadEnd() binlog.Offset { return r.head.end }

// Fault gives an error from the Scanner its file and offset, and makes it a
// *DamageError if the bytes are to blame.
func (r *Reader) Fault(err error) error { return r.segment.fault(r.Offset(), err) }

// State says what lies ahead of a Reader.
type State int

// The states that Refresh reports.
const (
	More      State = iota // events, in this file
	FileEnded              // the next file: call NextFile
	LogEnded               // nothing yet
)

// Refresh lets the Scanner see what has been written since. With LogEnded, the
// channel is closed when there may be more.
func (r *Reader) Refresh() (State, <-chan struct{}) {
	v := r.segment.log.view()
	closed := r.segment.closed() // first, so that the size is final if it is
	if r.SetLimit(r.segment.end()); r.hidesRotates && len(v.manifest.Generations) > 1 {
		closed = closed && v.newest() != r.segment
		r.SetLimit(min(r.Limit(), r.endBeforeSharedName(v)))
	}
	switch {
	case r.Offset() < r.Limit():
		return More, nil
	case closed:
		return FileEnded, nil
	default:
		return LogEnded, v.outdated
	}
}

// NextFile moves to the start of the next file, which may be of another generation.
func (r *Reader) NextFile() error {
	if r.Offset() > r.segment.end() {
		return r.Fault(&SourceError{errCutBack})
	}
	next, err := r.openNext()
	if errors.Is(err, ErrUnknownFile) {
		return r.segment.next.Load().fault(0, &SourceError{ErrEvicted})
	}
	if err != nil {
		return err
	}
	r.Close()
	next.hidesRotates = r.hidesRotates
	*r = *next
	r.readAhead()
	return nil
}

func (r *Reader) openNext() (*Reader, error) {
	ahead := r.ahead
	if r.ahead = nil; ahead != nil {
		return ahead.read()
	}
	return openReader(r.segment.next.Load())
}

// readAhead asks the archive for the next file while this one is read.
func (r *Reader) readAhead() {
	if next := r.segment.next.Load(); next != nil && next.remote.Load() {
		if r.ahead, _ = next.pin(); r.ahead != nil { // NextFile reports a failure
			r.ahead.object.Start()
		}
	}
}

// SkipHeld passes the transactions whose GTIDs are in have, and stops at the
// first other one, at a Rotate, or at the limit. It adds the GTIDs to passed,
// if that is not nil. As on a real source, a Stop goes with the transaction before it.
func (r *Reader) SkipHeld(have gtid.Set, passed *gtid.Set) error {
	for skipping := false; ; {
		e, err := r.Peek()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return r.Fault(err)
		}
		if kind := e.Kind(); kind.IsGTID() {
			opening, err := r.Format().ParseGTID(e)
			if err == nil {
				err = r.Format().Verify(e) // no replica will check what is not sent
			}
			if err != nil {
				return r.Fault(err)
			}
			if skipping = have.Has(opening.ID); skipping && passed != nil {
				passed.Add(opening.ID)
			}
		} else if kind == binlog.KindRotate {
			skipping = false
		}
		if !skipping {
			return nil
		}
		if end := r.Offset() + binlog.Offset(e.Size()); e.LogPos() != uint32(end) {
			return r.Fault(binlog.ErrSize)
		}
		r.Skip(e)
	}
}
