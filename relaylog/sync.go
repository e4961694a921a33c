package relaylog

import (
	"errors"
	"fmt"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
)

// active is the file that is being written, with its seek file.
type active struct {
	segment *segment
	head    *head
	file    vfs.File
	seek    vfs.File
	recent  recent // the writer's own

	synced   binlog.Offset
	failed   error // of a sync; nothing after synced can be trusted
	recorded int   // checkpoints in the seek file
	seekSize int64
}

func openActive(s *segment, h *head) (*active, error) {
	stored := s.readSeekIndex(h)
	a := &active{segment: s, head: h, recorded: len(stored.checkpoints), seekSize: int64(len(stored.encode()))}
	var err error
	if stored.fingerprint == "" {
		a.seekSize = int64(seekHeaderSize)
		if err := vfs.Replace(s.log.fs, s.seekPath(), appendSeekHeader(nil, h.fingerprint, h.end)); err != nil {
			return nil, err
		}
	}
	if a.seek, err = s.log.fs.Edit(s.seekPath()); err != nil {
		return nil, err
	}
	if err = a.seek.Truncate(a.seekSize); err == nil {
		a.file, err = s.log.fs.Edit(s.log.path(s.path()))
	}
	if err != nil {
		return nil, errors.Join(err, a.seek.Close())
	}
	return a, nil
}

// record notes in the seek file that a.synced and these checkpoints are
// durable. A failure costs only a longer scan, and the next call tries again.
func (a *active) record(checkpoints []checkpoint) {
	if len(checkpoints) > a.recorded {
		records := appendCheckpoints(nil, checkpoints[a.recorded:])
		if _, err := a.seek.WriteAt(records, a.seekSize); err == nil {
			a.recorded, a.seekSize = len(checkpoints), a.seekSize+int64(len(records))
		}
	}
	_, _ = a.seek.WriteAt(appendMark(nil, a.synced), int64(markOffset))
}

func (a *active) close() error { return errors.Join(a.file.Close(), a.seek.Close()) }

// Sync makes all that was flushed before the call durable, and returns how far
// the log now is. It may run beside the Writer's other methods. After a failure
// it keeps failing until Rewind.
func (w *Writer) Sync() (binlog.Position, error) {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	if err := w.sync(); err != nil || w.open == nil {
		return binlog.Position{}, err
	}
	return binlog.Position{File: w.open.segment.name, Offset: w.open.synced}, nil
}

func (w *Writer) sync() error {
	a, v := w.open, w.log.view()
	if a == nil {
		return nil
	}
	if a.failed != nil || a.synced == v.end.offset {
		return a.failed
	}
	began := time.Now()
	if err := a.file.Sync(); err != nil {
		a.failed = fmt.Errorf("syncing %s after offset %d: %w", a.segment.path(), a.synced, err)
		w.syncFailed.Store(true)
		return a.failed
	}
	if observe := w.log.options.ObserveSync; observe != nil {
		observe(time.Since(began))
	}
	a.synced = v.end.offset
	a.record(v.checkpoints)
	return nil
}
