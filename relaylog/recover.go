package relaylog

import (
	"errors"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
)

// tail is what a scan of the newest file found.
type tail struct {
	head    *head
	indexer *indexer // at the end of the last whole transaction
}

// findTail scans the newest file from its last checkpoint up to limit, and
// tells a torn tail from damage.
func (s *segment) findTail(limit binlog.Offset) (tail, error) {
	file, h, err := s.pinWithHead()
	if err != nil {
		return tail{}, err
	}
	defer file.Close()

	stored := s.readSeekIndex(h)
	if s.log.readOnly { // a running relay may have gone on since the folder was listed
		info, err := s.log.fs.Stat(s.log.path(s.path()))
		if err != nil {
			return tail{}, err
		}
		limit = binlog.Offset(info.Size)
		s.size.Store(info.Size)
	}
	if stored.synced > limit {
		return tail{}, s.fault(limit, errShort(stored.synced))
	}
	x := newIndexer(&h.format, stored.checkpoints)
	err = x.scan(binlog.NewScanner(file, 0, limit), nil)
	_, unreadable := errors.AsType[*SourceError](err)
	// Without a seek file any byte may have been synced, and only a file that
	// simply ends early is taken for torn.
	unproven := stored.fingerprint == "" && err != nil && !errors.Is(err, binlog.ErrTruncated)
	if unreadable || unproven || x.whole.offset < max(stored.synced, h.end) {
		if err == nil {
			return tail{}, s.fault(x.whole.offset, errShort(stored.synced))
		}
		return tail{}, s.fault(x.offset, err)
	}
	x.offset, x.newest, x.tracker = x.whole.offset, x.whole.newest, binlog.Tracker{}
	return tail{h, x}, nil
}

// recover opens the newest file after a restart.
func (w *Writer) recover() error {
	s := w.log.view().newest()
	if s == nil {
		return nil
	}
	size := s.end()
	found, err := s.findTail(size)
	if err != nil {
		return err
	}
	if end := found.indexer.offset; end < size {
		w.log.logger.Info("cutting off an unfinished transaction", zap.String("file", s.path()), zap.Int64("offset", int64(end)), zap.Int64("bytes", int64(size-end)))
	}
	if w.open, err = openActive(s, found.head); err != nil {
		return err
	}
	// The last run may have died before it synced relay.index.
	if err := w.log.fs.SyncDir(w.log.dir); err != nil {
		return err
	}
	return w.resume(found.indexer)
}

// resume cuts the open file back to where x stands, and makes that durable.
func (w *Writer) resume(x *indexer) error {
	a := w.open
	w.log.publishTail(a.segment, x)
	a.recent = recent{}
	w.indexer, w.buffer, w.written = x, w.buffer[:0], x.offset
	if err := a.file.Truncate(int64(x.offset)); err != nil {
		return err
	}
	if err := a.file.Sync(); err != nil {
		return err
	}
	a.failed, a.synced = nil, x.offset
	w.syncFailed.Store(false)
	a.record(x.checkpoints)
	return nil
}

// Rewind drops what is not a whole transaction, and syncs the rest. After a
// failed sync it also drops all that was not synced before, since the kernel
// may have lost it; until Rewind succeeds, nothing more can be written.
func (w *Writer) Rewind() error {
	w.next = nil
	if w.relist {
		if err := w.log.restoreIndex(); err != nil {
			return err
		}
		w.relist = false
	}
	if w.restoring {
		if err := w.log.clearRestore(); err != nil {
			return err
		}
		w.restoring = false
	}
	if w.open == nil {
		return nil
	}
	if w.failed == nil {
		_ = w.Flush() // what does not fit is fetched again
	}
	w.syncing.Lock()
	defer w.syncing.Unlock()
	_ = w.sync() // a failure shows in a.failed
	a := w.open
	if w.failed == nil && a.failed == nil && w.indexer.offset == a.synced && !w.indexer.tracker.Inside() {
		return nil
	}
	found, err := a.segment.findTail(a.synced)
	if err == nil {
		err = w.resume(found.indexer)
	}
	w.failed = err
	return err
}

func (l *Log) restoreIndex() error {
	l.listing.Lock()
	defer l.listing.Unlock()
	return l.saveIndex(l.view().segments)
}
