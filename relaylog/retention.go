package relaylog

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"go.uber.org/zap"
)

// retain applies max_size, which does not wait for readers, then retention, which does.
func (l *Log) retain(now time.Time) error {
	var excess int64
	if l.options.MaxSize > 0 {
		excess = -l.options.MaxSize
		for _, s := range local(l.view().segments) {
			excess += s.size.Load()
		}
	}
	_, err := l.purge(true, func(f File) bool {
		over := excess > 0
		excess -= int64(f.Size)
		return over
	})
	if err == nil && l.options.Retention > 0 {
		_, err = l.purge(false, func(f File) bool { return now.Sub(f.Modified) > l.options.Retention })
	}
	return err
}

// Purge removes the oldest files for as long as unwanted holds, but never the
// newest. It stops at a file that a reader needs, and then returns its name.
// With an archive it removes only local copies, and those of archived files only.
func (l *Log) Purge(unwanted func(File) bool) (inUse string, err error) {
	l.syncClosed()
	return l.purge(false, unwanted)
}

func (l *Log) purge(force bool, unwanted func(File) bool) (inUse string, err error) {
	l.purging.Lock()
	defer l.purging.Unlock()
	retired, inUse := l.retire(force, unwanted)
	if len(retired) == 0 {
		return inUse, nil
	}
	// The files go before their lines: that works on a full disk, and a crash
	// leaves no file that nothing lists. Ingest goes on meanwhile.
	n := 0
	for ; n < len(retired); n++ {
		if err = retired[n].remove(); err != nil {
			err = fmt.Errorf("removing %s: %w", retired[n].path(), err)
			break
		}
		l.logger.Info("purged", zap.String("file", retired[n].path()))
	}

	l.writer.syncing.Lock() // so that no file is sealed meanwhile
	defer l.writer.syncing.Unlock()
	l.listing.Lock()
	defer l.listing.Unlock()
	v := l.view()
	if l.retired, l.surplus = l.retired[n:], l.surplus+n; err == nil {
		err = l.saveIndex(v.segments)
	}
	if err == nil && l.surplus > len(local(v.segments)) {
		err = l.saveSeals(v.sealed())
	}
	return inUse, err
}

// retire takes the unwanted files from the log, and returns all that wait to be removed.
func (l *Log) retire(force bool, unwanted func(File) bool) (retired []*segment, inUse string) {
	l.listing.Lock()
	defer l.listing.Unlock()
	segments, n, letGo := local(l.view().sealed()), 0, (*segment).retire
	if l.archive != nil {
		letGo = (*segment).leaveToArchive
	}
	for ; n < len(segments) && unwanted(segments[n].describe()); n++ {
		if !letGo(segments[n], force) {
			inUse = segments[n].name
			break
		}
	}
	if l.retired = append(l.retired, segments[:n]...); n > 0 && l.archive == nil {
		l.publish(func(v *view) {
			v.segments = v.segments[n:]
			l.byName.remove(segments[:n]...)
		})
	}
	return l.retired, inUse
}

func (s *segment) remove() error {
	err := s.removeFiles()
	if err == nil && s.next.Load().generation != s.generation {
		_ = s.log.fs.Remove(s.log.path(s.generation.String())) // stays if someone keeps other files there
	}
	return err
}

func (s *segment) removeFiles() error {
	fsys, folder := s.log.fs, s.log.path(s.generation.String())
	_ = fsys.Remove(s.seekPath()) // it may be missing
	if err := fsys.Remove(s.log.path(s.path())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := fsys.SyncDir(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
