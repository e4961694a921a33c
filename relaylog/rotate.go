package relaylog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
)

// nextFile gathers the events that open a file. The file is created with all
// of them at once, so no reader finds it without knowing what came before it.
type nextFile struct {
	name       string
	generation *Generation // nil to stay in the present one
	head       []byte
	indexer    *indexer // nil until the format description has come
}

// BeginFile closes the open file at its last whole transaction. The events
// that follow, from the format description on, go to the named one.
func (w *Writer) BeginFile(name string) error {
	v := w.log.view()
	if v.newest() == nil {
		return errors.New("the first file must begin a generation")
	}
	if inOrder(name, v.newest().name) || len(v.named(v.newest().generation, name)) > 0 {
		return fmt.Errorf("the source goes back from %s to %s: its log was reset", v.newest().name, name)
	}
	return w.announce(name, nil)
}

// BeginGeneration is BeginFile for the first file of another log. Of g it takes
// Source, Continues, Inherited, Repeats and, if set, Series. Nothing changes on disk until the
// file's opening events are there.
func (w *Writer) BeginGeneration(g Generation, name string) error { return w.announce(name, &g) }

func (w *Writer) announce(name string, g *Generation) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := w.Idle(); err != nil {
		return err
	}
	// Rewind would mend a failed sync by dropping bytes that the file must keep.
	if _, err := w.Sync(); err != nil {
		return err
	}
	if w.indexer != nil && w.indexer.tracker.Inside() {
		w.log.logger.Warn("the source's file ends inside a transaction, which is dropped", zap.String("file", w.open.segment.path()), zap.Int64("offset", int64(w.indexer.whole.offset)))
	}
	if err := w.Rewind(); err != nil {
		return err
	}
	w.next = &nextFile{name: name, generation: g, head: []byte(binlog.Magic)}
	return nil
}

// Idle tells the writer that the source has nothing more for now.
func (w *Writer) Idle() error {
	if w.next != nil && w.next.indexer != nil {
		return w.createFile()
	}
	return w.Flush()
}

func (w *Writer) appendToHead(e binlog.Event) error {
	next := w.next
	if next.indexer == nil {
		format, err := binlog.ParseFormat(e)
		if err != nil {
			return &InvalidEventError{w.Position(), err}
		}
		next.indexer, e = newIndexer(&format, nil), format.Description()
	} else if e.Kind() != binlog.KindPreviousGTIDs {
		if err := w.createFile(); err != nil {
			return err
		}
		return w.Append(e)
	}
	if err := next.indexer.add(e); err != nil {
		return &InvalidEventError{w.Position(), err}
	}
	next.head = append(next.head, e...)
	if e.Kind() == binlog.KindPreviousGTIDs || !binlog.VersionAtLeast(next.indexer.format.ServerVersion, 5, 6, 0) {
		return w.createFile()
	}
	return nil
}

// createFile makes the announced file, lists it, and turns to it.
func (w *Writer) createFile() error {
	l, next := w.log, w.next
	h, err := readHead(binlog.NewScanner(bytes.NewReader(next.head), 0, binlog.Offset(len(next.head))))
	if err != nil {
		return &InvalidEventError{w.Position(), err}
	}
	if _, err := w.Sync(); err != nil {
		return err
	}

	l.listing.Lock()
	defer l.listing.Unlock()
	m, err := w.manifestFor(h)
	if err != nil {
		return err
	}
	s := &segment{log: l, generation: GenerationNumber(len(m.Generations)), name: next.name}
	a, err := s.create(h, next.head)
	if err != nil {
		return fmt.Errorf("creating %s: %w", s.path(), err)
	}
	segments := append(slices.Clip(l.view().segments), s)
	if err := l.saveIndex(segments); err != nil {
		// The new index may be in place all the same. Before the old file
		// grows again, it must be the last one listed.
		w.relist = true
		return errors.Join(err, a.close())
	}

	w.syncing.Lock()
	defer w.syncing.Unlock()
	old := w.open
	if old != nil {
		old.record(w.indexer.all())
		_ = old.close() // it is synced
		old.segment.modified = time.Now()
	}
	w.open, w.indexer, w.written, w.next = a, next.indexer, a.synced, nil
	l.publish(func(v *view) {
		v.manifest, v.segments = m, segments
		v.setTail(s, w.indexer)
	})
	if old != nil {
		// Only now may readers cross: the view knows the file's generation.
		old.segment.next.Store(s)
		l.publish(func(*view) {})
	}
	if wake(l.purgeDue); l.archive != nil {
		wake(l.archive.due)
	}
	return nil
}

// manifestFor saves what the announced file changes in the manifest, if anything.
func (w *Writer) manifestFor(h *head) (*manifest, error) {
	v, g := w.log.view(), w.next.generation
	if g == nil {
		return w.reconcile(h.previous)
	}
	if g.Continues {
		if skipped := h.previous.Subtract(v.executed()); !skipped.IsEmpty() {
			return nil, fmt.Errorf("%s does not continue the stored log: %v would be missing", w.next.name, skipped)
		}
	}
	var ending Ending
	if v.newest() != nil {
		var err error
		if ending, err = w.Ending(); err != nil {
			return nil, err
		}
	}
	return w.log.editManifest(func(m *manifest) {
		if n := len(m.Generations); n > 0 {
			last := &m.Generations[n-1]
			last.LastFile, last.LastSize, last.Ended = v.newest().name, v.end.offset, time.Now().UTC()
			if came := g.Continues && g.Source == last.Source && ending.Next == w.next.name; !came {
				last.NextFile = ending.Next
			}
		}
		if !g.Continues {
			// Only what was never logged stays: the archive may yet bring the rest.
			m.Unlogged, g.Inherited = gtid.Set{}, g.Inherited.Subtract(h.previous)
		}
		if checkName(g.Series) != nil {
			g.Series = g.Source.String()
		}
		// A server that returns, or was reset, uses its file names again.
		if slices.ContainsFunc(m.Generations, func(old Generation) bool { return old.Series == g.Series }) {
			g.Series += "-" + string(h.fingerprint)
		}
		g.Number, g.FirstFile = GenerationNumber(len(m.Generations)+1), w.next.name
		m.Generations, m.StartOver = append(m.Generations, *g), false
	})
}

// reconcile records where the next file's Previous_gtids differs from what is stored before it.
func (w *Writer) reconcile(previous gtid.Set) (*manifest, error) {
	v, name := w.log.view(), w.next.name
	executed, implied := v.executed(), v.manifest.generation(v.newest().generation).implied(name)
	skipped, omitted := previous.Subtract(executed), executed.Subtract(previous).Subtract(implied).Subtract(v.manifest.Unlogged)
	if skipped.IsEmpty() && omitted.IsEmpty() {
		return v.manifest, nil
	}
	if !skipped.IsEmpty() {
		w.log.logger.Warn("the source's log passes over GTIDs; readers that lack them are refused", zap.String("file", name), zap.Stringer("gtids", skipped))
	}
	return w.log.editManifest(func(m *manifest) {
		m.Unlogged = m.Unlogged.Union(skipped)
		if g := &m.Generations[len(m.Generations)-1]; !omitted.IsEmpty() {
			g.Omissions = append(slices.Clip(g.Omissions), Omission{name, omitted})
		}
	})
}

func (s *segment) create(h *head, opening []byte) (*active, error) {
	fsys, path := s.log.fs, s.log.path(s.path())
	if err := fsys.MakeDir(s.log.path(s.generation.String())); err != nil {
		return nil, err
	}
	// A crash can leave an unlisted file, but one with no transaction in it.
	if info, err := fsys.Stat(path); err == nil {
		s.size.Store(info.Size)
		if old, err := s.loadHead(); err != nil || old.end < s.end() {
			return nil, fmt.Errorf("a file of that name is there and %s does not list it: add its line, or move it away", indexName)
		}
	}
	if err := vfs.Replace(fsys, path, opening); err != nil {
		return nil, err
	}
	if err := vfs.Replace(fsys, s.seekPath(), appendSeekHeader(nil, h.fingerprint, h.end)); err != nil {
		return nil, err
	}
	s.head.Store(h)
	a, err := openActive(s, h)
	if err == nil {
		a.synced = h.end
	}
	return a, err
}
