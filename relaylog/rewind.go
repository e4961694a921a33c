package relaylog

import (
	"slices"

	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// Rewind drops what is not a whole transaction, and syncs the rest. After a
// failed sync it also drops all that was not synced before, since the kernel
// may have lost it; until Rewind succeeds, nothing more can be written.
func (w *Writer) Rewind() error {
	w.next = nil
	if w.restoring {
		if err := w.log.clearRestore(); err != nil {
			return err
		}
		w.restoring = false
	}
	if w.failed == nil {
		_ = w.Flush() // what does not fit is fetched again
	}
	w.syncing.Lock()
	defer w.syncing.Unlock()
	w.failed = w.rewind()
	return w.failed
}

func (w *Writer) rewind() (err error) {
	switch v := w.log.view(); {
	case w.open == nil:
	case w.syncBytes(v) != nil:
		err = w.cutToSynced(v.writing[slices.IndexFunc(v.writing, func(a *active) bool { return a.failed != nil }):])
	case w.failed != nil || w.builder.Offset() != v.end.Offset:
		err = w.cutToSynced([]*active{w.open})
	}
	if err == nil && w.relist {
		err = w.mendIndex()
	}
	if err == nil {
		_, err = w.sync()
	}
	return err
}

// cutToSynced takes the newest files, and ends the log where the first of them was last synced.
func (w *Writer) cutToSynced(files []*active) error {
	a := files[0]
	if a.opening != nil { // no sync has worked yet
		if _, err := a.file.WriteAt(a.opening, 0); err != nil {
			return err
		}
	}
	// A segment that readers take for closed cannot open again, so another will stand for its file.
	s := &segment{log: w.log, generation: a.segment.generation, name: a.segment.name}
	s.head.Store(a.head)
	s.size.Store(int64(max(a.synced, a.head.end)))
	x, err := s.findTail(true)
	if err != nil {
		return err
	}
	if x.Offset() != s.end() {
		return s.fault(x.Offset(), errShort(s.end()))
	}
	if len(files) > 1 {
		w.log.replaceNewest(len(files), s, x)
		for _, later := range files[1:] {
			_ = later.close() // mendIndex removes it
		}
		a.segment, w.open, w.relist = s, a, true
	}
	return w.resume(x)
}

// replaceNewest puts s, which x has scanned, in the place of the last n files.
func (l *Log) replaceNewest(n int, s *segment, x *seekindex.Builder) {
	l.listing.Lock()
	defer l.listing.Unlock()
	all := l.view().segments
	kept, dropped := all[:len(all)-n], all[len(all)-n:]
	l.publish(func(v *view) {
		v.segments, v.writing = append(slices.Clip(kept), s), slices.Clip(v.writing[:len(v.writing)-n+1])
		v.setTail(s, x)
		l.byName.remove(dropped...)
		l.byName.add(s)
	})
	if len(kept) > 0 {
		kept[len(kept)-1].next.Store(s)
	}
	for _, old := range dropped {
		old.size.Store(0) // which sends each of its readers to NextFile, and fails it there
		old.next.Store(s)
		old.retire(true)
	}
	l.publish(func(*view) {})
}

// resume cuts the open file back to where x stands, and makes that durable.
func (w *Writer) resume(x *seekindex.Builder) error {
	a := w.open
	w.log.publishTail(a.segment, x)
	w.builder, w.buffer, w.written, w.recent = x, w.buffer[:0], x.Offset(), recent{}
	if err := a.file.Truncate(int64(x.Offset())); err != nil {
		return err
	}
	if err := a.file.Sync(); err != nil {
		return err
	}
	a.failed, a.synced, a.opening = nil, x.Offset(), nil
	w.syncFailed.Store(false)
	return nil
}

// mendIndex takes files that were given up out of the folder and relay.index.
// Before the open file grows again, it must be the last one listed.
func (w *Writer) mendIndex() error {
	l := w.log
	l.listing.Lock()
	defer l.listing.Unlock()
	err := l.saveIndex(l.view().segments)
	if err == nil {
		err = l.removeUnlisted(false)
	}
	w.relist = err != nil
	return err
}
