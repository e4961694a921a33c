package relaylog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// nextFile gathers the events that open a file. The file is created with all
// of them at once, so no reader finds it without knowing what came before it.
type nextFile struct {
	name       string
	generation *Generation // nil to stay in the present one
	head       []byte
	format     binlog.Format
	builder    *seekindex.Builder // nil until the format description has come
}

// BeginFile closes the open file at its last whole transaction. The events
// that follow, from the format description on, go to the named one.
func (w *Writer) BeginFile(name string) error {
	v := w.log.view()
	if v.newest() == nil {
		return errors.New("the first file must begin a generation")
	}
	if inOrder(name, v.newest().name) || len(w.log.named(v.newest().generation, name)) > 0 {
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
	if w.builder != nil && w.builder.Inside() {
		w.log.logger.Warn("the source's file ends inside a transaction, which is dropped", zap.String("file", w.open.segment.path()), zap.Int64("offset", int64(w.builder.Whole().Offset)))
		// Rewind would mend a failed sync by dropping bytes that the file must keep.
		if _, err := w.Sync(); err != nil {
			return err
		}
		if err := w.Rewind(); err != nil {
			return err
		}
	}
	w.next = &nextFile{name: name, generation: g, head: []byte(binlog.Magic)}
	return nil
}

// Idle tells the writer that the source has nothing more for now.
func (w *Writer) Idle() error {
	if w.next != nil && w.next.builder != nil {
		return w.createFile()
	}
	return w.Flush()
}

func (w *Writer) appendToHead(e binlog.Event) error {
	next := w.next
	if next.builder == nil {
		format, err := binlog.ParseFormat(e)
		if err != nil {
			return &InvalidEventError{w.Position(), err}
		}
		next.format, next.builder, e = format, seekindex.NewBuilder(&format, nil), format.Description()
	} else if e.Kind() != binlog.KindPreviousGTIDs {
		if err := w.createFile(); err != nil {
			return err
		}
		return w.Append(e)
	}
	if err := next.builder.Add(e); err != nil {
		return &InvalidEventError{w.Position(), err}
	}
	next.head = append(next.head, e...)
	if e.Kind() == binlog.KindPreviousGTIDs || !binlog.VersionAtLeast(next.format.ServerVersion, 5, 6, 0) {
		return w.createFile()
	}
	return nil
}

// createFile makes the announced file, lists it, and turns to it.
//
// Nearly always a Rotate has named it. Recovery can then tell by itself how far
// the files are whole, so nothing is synced here: a later Sync takes all the
// files that have come meanwhile.
func (w *Writer) createFile() error {
	next := w.next
	scan := binlog.NewScanner(bytes.NewReader(next.head), 0, binlog.Offset(len(next.head)))
	h, err := readHead(scan)
	if scan.Release(); err != nil {
		return &InvalidEventError{w.Position(), err}
	}
	edit, err := w.manifestChange(h)
	if err != nil {
		return err
	}
	plain := edit == nil && w.builder.Announced() == next.name && h.hasPrevious()
	if !plain || len(w.log.view().writing) >= maxWriting {
		if _, err := w.Sync(); err != nil {
			return err
		}
	}
	if err := w.addFile(h, edit, plain); err != nil {
		return err
	}
	if plain {
		wake(w.log.syncDue)
		return nil
	}
	_, err = w.Sync()
	return err
}

func (w *Writer) addFile(h *head, edit func(*manifest), plain bool) (err error) {
	l, next := w.log, w.next
	l.listing.Lock()
	defer l.listing.Unlock()
	m := l.view().manifest
	if edit != nil {
		if m, err = l.editManifest(edit); err != nil {
			return err
		}
	}
	s := &segment{log: l, generation: GenerationNumber(len(m.Generations)), name: next.name}
	a := newActive(s, h)
	a.opening = next.head
	if plain {
		err = a.create()
	} else {
		err = a.createDurably()
	}
	if err != nil {
		w.relist = true
		return fmt.Errorf("creating %s: %w", s.path(), err)
	}
	s.head.Store(h)

	old := w.open
	if old != nil {
		old.noteClosed(w.builder)
		old.segment.modified = time.Now()
	}
	w.open, w.builder, w.written, w.recent, w.next = a, next.builder, h.end, w.recent.emptied(), nil
	l.publish(func(v *view) {
		// Earlier views are shorter, so they never see what is appended.
		v.manifest, v.segments, v.writing = m, append(v.segments, s), append(v.writing, a)
		v.setTail(s, w.builder)
		l.byName.add(s)
	})
	if old != nil {
		// Only now may readers cross: the view knows the file's generation.
		old.segment.next.Store(s)
		l.publish(func(*view) {})
	}
	return nil
}

// noteClosed keeps what x has found of the whole file, until that is sealed.
func (a *active) noteClosed(x *seekindex.Builder) {
	a.segment.unsealed.Store(new(x.All()))
	a.segment.seal.Store(&seekindex.Seal{Size: x.Whole().Offset, Fingerprint: a.head.fingerprint})
}

// create writes the file's opening events and its line, and syncs neither.
func (a *active) create() (err error) {
	s, l := a.segment, a.segment.log
	if a.file, err = l.fs.Create(l.path(s.path())); err != nil {
		return err
	}
	if _, err = a.file.WriteAt(a.opening, 0); err == nil {
		err = l.index.Append(appendIndex(nil, s))
	}
	if err != nil {
		return errors.Join(err, a.close())
	}
	return nil
}

// createDurably is create for a file that a crash leaves whole or not at all.
func (a *active) createDurably() (err error) {
	s, l := a.segment, a.segment.log
	if err := l.fs.MakeDir(l.path(s.generation.String())); err != nil {
		return err
	}
	if err := s.checkUnused(); err != nil {
		return err
	}
	if err := vfs.Replace(l.fs, l.path(s.path()), a.opening); err != nil {
		return err
	}
	a.synced, a.opening = a.head.end, nil
	return a.openAndList(append(slices.Clip(l.view().segments), s))
}

// openAndList opens a file that is synced, and saves the index that ends with it.
func (a *active) openAndList(segments []*segment) (err error) {
	l := a.segment.log
	if a.file, err = l.fs.Edit(l.path(a.segment.path())); err != nil {
		return err
	}
	if err := l.saveIndex(segments); err != nil {
		return errors.Join(err, a.close())
	}
	return nil
}
