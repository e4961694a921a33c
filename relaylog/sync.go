package relaylog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

const (
	// maxWriting bounds the files that are open and wait for a sync.
	maxWriting = 256
	// syncsAtOnce lets the disk merge the flushes of many small files.
	syncsAtOnce = 16
)

// active is a file from its creation until it is sealed. Once it is in a view,
// Writer.syncing guards it.
type active struct {
	segment *segment
	head    *head
	opening []byte // the bytes of head, while they are not synced
	file    vfs.File

	synced binlog.Offset
	// doubtful is how many bytes before synced were found at the start, and may not be on the disk.
	doubtful binlog.Offset
	failed   error // of a sync; nothing after synced can be trusted
	listed   bool  // its name, and its line in relay.index, are synced

	seek *seekindex.Writer
}

func newActive(s *segment, h *head) *active {
	return &active{segment: s, head: h, seek: seekindex.NewWriter(s.log.fs, s.seekPath(), h.fingerprint)}
}

// Sync makes all that was flushed before the call durable, and returns how far
// the log now is. It may run beside the Writer's other methods. After a file
// has failed to sync, it keeps failing until Rewind.
func (w *Writer) Sync() (binlog.Position, error) {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	return w.sync()
}

// sync goes from the bytes, to the names, to the records that vouch for both.
// However many files have come since the last call, each of the later steps is
// taken once.
func (w *Writer) sync() (binlog.Position, error) {
	v := w.log.view()
	if len(v.writing) == 0 {
		return binlog.Position{}, nil
	}
	for _, a := range v.writing {
		if err := a.settle(); err != nil {
			return binlog.Position{}, err
		}
	}
	open := v.writing[len(v.writing)-1]
	if err := w.syncBytes(v); err != nil {
		return binlog.Position{}, err
	}
	if !open.listed {
		if err := w.log.seal(v.writing); err != nil {
			return binlog.Position{}, err
		}
		open.listed = true
	}
	open.seek.Record(open.synced, v.checkpoints)
	return binlog.Position{File: open.segment.name, Offset: open.synced}, nil
}

func (w *Writer) syncBytes(v *view) error {
	closed, open := v.writing[:len(v.writing)-1], v.writing[len(v.writing)-1]
	var group errgroup.Group
	if len(closed) > 0 {
		group.SetLimit(syncsAtOnce)
	}
	for _, a := range closed {
		group.Go(func() error { return a.sync(a.segment.end(), false) })
	}
	err := open.sync(v.end.Offset, w.backlogged.Swap(false))
	if err = cmp.Or(group.Wait(), err); err != nil {
		w.syncFailed.Store(true)
	}
	return err
}

func (a *active) sync(end binlog.Offset, anyway bool) error {
	if a.failed != nil || a.synced == end && !anyway {
		return a.failed
	}
	began := time.Now()
	if err := a.file.Sync(); err != nil {
		a.failed = fmt.Errorf("syncing %s after offset %d: %w", a.segment.path(), a.synced, err)
		return a.failed
	}
	if observe := a.segment.log.options.ObserveSync; observe != nil {
		observe(time.Since(began))
	}
	a.synced, a.opening = end, nil
	return nil
}

// seal makes the names of files whose bytes are synced last, and lets go of all but the newest.
func (l *Log) seal(files []*active) error {
	closed, open := files[:len(files)-1], files[len(files)-1].segment
	// All are in one folder, since a generation begins with a sync.
	if err := l.fs.SyncDir(l.path(open.generation.String())); err != nil {
		return err
	}
	if err := l.syncLists(len(closed)); err != nil {
		return err
	}
	for _, a := range closed {
		if a.seek.Started() || a.synced >= smallFile {
			a.seek.Record(a.synced, *a.segment.unsealed.Load())
		}
		a.segment.unsealed.Store(nil)
		a.segment.dropLargeHead()
		_ = a.close() // it is synced
	}
	if len(closed) > 0 {
		l.publish(func(v *view) { v.writing = slices.Clone(v.writing[len(closed):]) })
	}
	if wake(l.purgeDue); l.archive != nil {
		wake(l.archive.due)
	}
	return nil
}

// syncLists syncs relay.index, then adds the next n seals.
func (l *Log) syncLists(n int) (err error) {
	l.listing.Lock()
	defer l.listing.Unlock()
	v := l.view()
	if l.index.Stale() {
		err = l.saveIndex(v.segments)
	} else {
		err = l.index.Sync()
	}
	before := len(v.sealed())
	switch {
	case err != nil:
	case l.seals.Stale():
		err = l.saveSeals(v.segments[:before+n])
	case n > 0:
		if err = l.seals.Append(encodeSeals(v.segments[before : before+n]...)); err == nil {
			err = l.seals.Sync()
		}
	}
	return err
}

// syncClosed seals the closed files, for work that must not start on others.
func (l *Log) syncClosed() {
	if len(l.view().writing) > 1 {
		_, _ = l.writer.Sync() // the writer reports a failure, and mends it
	}
}

func (a *active) close() error { return errors.Join(a.file.Close(), a.seek.Close()) }
