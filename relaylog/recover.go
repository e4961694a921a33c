package relaylog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// survivors is the log as it is found at a start.
type survivors struct {
	segments []*segment
	// tails has, for the newest file and those before it that were never sealed,
	// a builder at the end of the last whole transaction.
	tails  []*seekindex.Builder
	damage error // at the end of segments, which keeps the relay from starting
	torn   bool  // relay.index lists more files
	// vouched is set if files after the newest may have been acknowledged.
	vouched bool
	// generations are those of log.json, which may go on after segments.
	generations []Generation
}

// findSurvivors starts at the last file whose start is known to have been synced,
// and goes on for as long as one file ends in a Rotate to the next.
func (l *Log) findSurvivors(listed []*segment) survivors {
	haveSeals := l.loadSeals(listed)
	if len(listed) == 0 {
		return survivors{}
	}
	last := len(listed) - 1
	for haveSeals && last > 0 && listed[last-1].seal.Load() == nil && !listed[last].hasSeekFile() {
		last--
	}
	var found survivors
	x, err := listed[last].findTail(haveSeals)
	for x != nil {
		if found.tails = append(found.tails, x); last == len(listed)-1 {
			break
		}
		if x, err = listed[last].findNext(x); x != nil {
			last++
		}
	}
	found.damage = err
	listed[last].next.Store(nil)
	found.segments, found.torn, found.vouched = slices.Clip(listed[:last+1]), last+1 < len(listed), !haveSeals || listed[last].seal.Swap(nil) != nil
	return found
}

func (s *segment) hasSeekFile() bool {
	_, err := s.log.fs.Stat(s.seekPath())
	return !errors.Is(err, fs.ErrNotExist)
}

// findNext is findTail for the file after s, which x has scanned. It returns nil
// if a crash has torn the end of the one or the start of the other.
func (s *segment) findNext(x *seekindex.Builder) (*seekindex.Builder, error) {
	next := s.next.Load()
	ending, err := s.endingAt(x.Whole())
	if err != nil || x.Offset() != s.end() || ending.Next != next.name || next.generation != s.generation {
		return nil, err
	}
	h, err := next.loadHead()
	if err != nil && !isDamage(err) {
		return nil, err
	}
	if err != nil || !h.hasPrevious() {
		return nil, nil //nolint:nilerr // torn
	}
	return next.findTail(true)
}

// findTail scans a file from its last checkpoint, and tells a torn tail from
// damage. If the seals are lost, so may its seek file be. Any byte may then have
// been synced, and only a file that simply ends early is taken for torn.
func (s *segment) findTail(haveSeals bool) (*seekindex.Builder, error) {
	file, h, err := s.pinWithHead()
	if err != nil {
		return nil, err
	}
	defer file.Close()

	stored := s.readSeekIndex(h)
	if s.log.readOnly { // a running relay may have gone on since the folder was listed
		info, err := s.log.fs.Stat(s.log.path(s.path()))
		if err != nil {
			return nil, err
		}
		s.size.Store(info.Size)
	}
	if stored.Synced > s.end() {
		return nil, s.fault(s.end(), errShort(stored.Synced))
	}
	x := seekindex.NewBuilder(&h.format, stored.Checkpoints)
	err = x.Scan(binlog.NewScanner(file, 0, s.end()), nil)
	_, unreadable := errors.AsType[*SourceError](err)
	unproven := !haveSeals && stored.Fingerprint == "" && err != nil && !errors.Is(err, binlog.ErrTruncated)
	if unreadable || unproven || x.Whole().Offset < max(stored.Synced, h.end) {
		if err == nil {
			return nil, s.fault(x.Whole().Offset, errShort(stored.Synced))
		}
		return nil, s.fault(x.Offset(), err)
	}
	x.DropUnfinished()
	return x, nil
}

// recover cuts the folder back to the survivors, and syncs those: the last run may not have.
func (w *Writer) recover(found survivors) error {
	l := w.log
	if err := l.checkListed(found.generations); err != nil {
		return err
	}
	if len(found.tails) == 0 {
		return nil
	}
	if err := l.removeUnlisted(found.vouched); err != nil {
		return err
	}
	var x *seekindex.Builder
	for i, s := range found.segments[len(found.segments)-len(found.tails):] {
		file, err := l.fs.Edit(l.path(s.path()))
		if err != nil {
			return err
		}
		if w.open != nil {
			w.open.noteClosed(x)
		}
		w.open, x = newActive(s, s.head.Load()), found.tails[i]
		w.open.file, w.open.synced, w.open.doubtful = file, x.Offset(), x.Offset()-s.readSyncedMark(w.open.head)
		l.publish(func(v *view) { v.writing = append(v.writing, w.open) })
	}
	if info, _ := l.fs.Stat(l.path(w.open.segment.path())); info.Size > int64(x.Offset()) || found.torn {
		l.logger.Info("cutting off what a crash left unfinished", zap.String("file", w.open.segment.path()), zap.Int64("offset", int64(x.Offset())))
	}
	if err := w.resume(x); err != nil {
		return err
	}
	// On a full disk this fails. The log is served all the same, and Rewind tries again.
	_, w.failed = w.sync()
	return nil
}

// settle writes and syncs what the last run left past its synced mark. If that run
// died after a failed sync, the kernel still shows the bytes, but takes them for written.
func (a *active) settle() error {
	if a.doubtful == 0 {
		return nil
	}
	s, from := a.segment, int64(a.synced-a.doubtful)
	_, err := io.Copy(io.NewOffsetWriter(a.file, from), io.NewSectionReader(a.file, from, int64(a.doubtful)))
	if err == nil { // the kernel may have dropped them since they were last read
		_, err = s.scanClosed(a.head, s.readSeekIndex(a.head).Checkpoints, nil)
	}
	if err == nil {
		err = a.file.Sync()
	}
	if err != nil {
		return fmt.Errorf("syncing %s after offset %d: %w", s.path(), from, err)
	}
	a.doubtful = 0
	return nil
}
