package relaylog

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

const (
	writeBufferSize = 256 << 10
	// syncAfterBytes bounds the scan after a crash, and what the end of a large
	// transaction leaves to be synced.
	syncAfterBytes = 32 << 20
)

// Writer appends to the log. One goroutine owns it; only Sync may be called
// from others. After any error, call Rewind and go on from Tail.
type Writer struct {
	log       *Log
	open      *active            // nil while nothing is stored
	builder   *seekindex.Builder // of the open file
	buffer    []byte             // its bytes from written on
	written   binlog.Offset      // what the kernel has
	recent    recent
	backlog   int       // bytes written since backlogged was last set
	next      *nextFile // announced, not yet created
	failed    error
	relist    bool // relay.index may list a file that was given up
	restoring bool // a restore has yet to be cleared up after

	syncing    sync.Mutex  // held to sync, and guards each active file
	backlogged atomic.Bool // the next sync is wanted even if no transaction has ended
	syncFailed atomic.Bool // one of those has failed to sync
}

// Writer returns the log's one writer.
func (l *Log) Writer() *Writer { return l.writer }

// Tail is the end of the log, with what it takes to recognise it at a source.
type Tail struct {
	Generation  Generation
	End         binlog.Position
	Fingerprint Fingerprint
	// Overlap is where to ask for the file again: at the last stored event or,
	// since a dump request has 32 bits for it, at a boundary below 4 GiB.
	Overlap binlog.Offset
	// Anonymous is set if the file holds a transaction without a GTID.
	Anonymous bool
	GTIDs     gtid.Set // of the file
}

// Tail returns where to go on. It reports false if any log may come next:
// nothing is stored, or the operator has asked to start over.
func (w *Writer) Tail() (Tail, bool) {
	v := w.log.view()
	s := v.newest()
	if s == nil || v.manifest.StartOver {
		return Tail{}, false
	}
	const addressable = 1<<32 - 1
	overlap := v.end.LastEvent
	for i := len(v.checkpoints) - 1; overlap > addressable; i-- {
		if overlap = binlog.FirstOffset; i >= 0 {
			overlap = v.checkpoints[i].Offset
		}
	}
	return Tail{
		Generation: v.manifest.generation(s.generation), End: binlog.Position{File: s.name, Offset: v.end.Offset},
		Fingerprint: w.open.head.fingerprint, Overlap: overlap, Anonymous: v.end.Anonymous, GTIDs: v.end.GTIDs,
	}, true
}

// Position is where the next event goes.
func (w *Writer) Position() binlog.Position {
	if w.next != nil {
		return binlog.Position{File: w.next.name, Offset: binlog.Offset(len(w.next.head))}
	}
	if w.open == nil {
		return binlog.Position{}
	}
	return binlog.Position{File: w.open.segment.name, Offset: w.written + binlog.Offset(len(w.buffer))}
}

// Append adds an event to the file that BeginFile last named. It is checked at
// the next Flush, and readers see it after the one that follows the end of its
// transaction.
func (w *Writer) Append(e binlog.Event) error {
	if w.failed != nil {
		return w.failed
	}
	if w.next != nil {
		return w.appendToHead(e)
	}
	if len(w.buffer)+len(e) > writeBufferSize {
		if err := w.Flush(); err != nil {
			return err
		}
	}
	if len(e) > writeBufferSize {
		return w.store(e)
	}
	w.buffer = append(w.buffer, e...)
	return nil
}

// Flush hands what was appended to the kernel and its whole transactions to the readers.
func (w *Writer) Flush() error {
	if w.failed == nil && w.syncFailed.Load() {
		_, w.failed = w.Sync()
	}
	if w.failed != nil || len(w.buffer) == 0 {
		return w.failed
	}
	batch := w.buffer
	w.buffer = batch[:0]
	return w.store(batch)
}

// store writes the events up to the first that is not sound.
func (w *Writer) store(events []byte) error {
	invalid := w.builder.Add(events)
	if err := w.write(events[:w.builder.Offset()-w.written]); err != nil {
		return err
	}
	if invalid != nil {
		w.failed = &InvalidEventError{w.Position(), invalid}
	}
	return w.failed
}

func (w *Writer) write(b []byte) error {
	s := w.open.segment
	if _, err := w.open.file.WriteAt(b, int64(w.written)); err != nil {
		w.failed = fmt.Errorf("writing %s at offset %d: %w", s.path(), w.written, err)
		return w.failed
	}
	w.recent = w.recent.with(b, w.written)
	w.written += binlog.Offset(len(b))
	if w.builder.Whole().Offset > s.end() {
		w.log.publish(func(v *view) {
			v.setTail(s, w.builder)
			v.recent = w.recent
		})
	}
	if w.backlog += len(b); w.backlog >= syncAfterBytes || w.log.options.SyncInterval == 0 {
		if w.backlog >= syncAfterBytes {
			w.backlog = 0
			w.backlogged.Store(true)
		}
		wake(w.log.syncDue)
	}
	return nil
}

func (w *Writer) close() (err error) {
	if w.builder != nil {
		err = w.Rewind()
	}
	for _, a := range w.log.view().writing {
		err = errors.Join(err, a.close())
	}
	return err
}
