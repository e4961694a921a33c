package relaylog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/vfs"
)

// Open locks the data folder, creates it if need be, and recovers from a crash.
func Open(dir string, options Options) (*Log, error) {
	l := newLog(dir, options)
	var found survivors
	err := l.acquire()
	if err == nil {
		found, err = l.load()
	}
	if err == nil {
		err = l.damage
	}
	if err == nil {
		err = l.clearRestore()
	}
	if err == nil {
		l.writer = &Writer{log: l}
		err = l.writer.recover(found)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// OpenReadOnly opens the log as it is now, also beside a running relay. It
// changes nothing and does not grow: open it again to see more.
func OpenReadOnly(dir string, options Options) (*Log, error) {
	l, err := inspect(dir, options)
	if err != nil || l.damage != nil {
		return nil, cmp.Or(err, l.damage)
	}
	return l, nil
}

func inspect(dir string, options Options) (*Log, error) {
	l := newLog(dir, options)
	l.readOnly = true
	_, err := l.load()
	return l, err
}

func newLog(dir string, options Options) *Log {
	l := &Log{
		dir: dir, options: options, fs: cmp.Or(options.FS, vfs.OS), logger: cmp.Or(options.Logger, zap.NewNop()),
		byName: nameIndex{}, syncDue: make(chan struct{}, 1), purgeDue: make(chan struct{}, 1),
	}
	l.index, l.seals = vfs.NewList(l.fs, l.path(indexName)), vfs.NewList(l.fs, l.path(sealsName))
	if options.Archive != nil {
		l.archive = newArchive(l, *options.Archive)
	}
	return l
}

func (l *Log) acquire() error {
	if err := l.fs.MakeDir(l.dir); err != nil {
		return fmt.Errorf("cannot make data_dir: %w", err)
	}
	lock, err := l.fs.Lock(l.path("relay.lock"))
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%s is in use by another relay: stop that one, or give each relay a data_dir of its own", l.dir)
	}
	if err != nil {
		return fmt.Errorf("cannot lock data_dir: %w", err)
	}
	l.lock = lock
	return l.fs.MakeDir(l.path(seekDir))
}

// load reads the folder, and makes what a crash has left of the log readable.
func (l *Log) load() (survivors, error) {
	m, err := l.loadManifest()
	if err != nil {
		return survivors{}, err
	}
	segments, err := l.loadIndex(m)
	if err != nil {
		return survivors{}, err
	}
	l.current.Store(&view{manifest: m, outdated: make(chan struct{})})
	found := l.findSurvivors(segments)
	segments, l.damage, found.generations = found.segments, found.damage, slices.Clone(m.Generations)
	// A crash can leave a generation that was announced and never got a file.
	if n := len(m.Generations); len(segments) == 0 {
		m.Generations = nil
	} else if int(segments[len(segments)-1].generation) < n {
		m.StartOver, m.Generations = !m.Generations[n-1].Continues, m.Generations[:n-1]
		m.Generations[n-2].reopen()
	}
	if l.archive != nil {
		segments = l.archive.loadList(m, segments)
	}
	l.publish(func(v *view) {
		v.segments = segments
		l.byName.add(segments...)
		if n := len(found.tails); n > 0 && l.damage == nil {
			v.setTail(v.newest(), found.tails[n-1])
		}
	})
	return found, nil
}

// Close syncs the log and unlocks it. The writer and Run must have stopped.
func (l *Log) Close() error {
	var err error
	if l.writer != nil {
		err = l.writer.close()
	}
	err = errors.Join(err, l.index.Close(), l.seals.Close())
	if l.lock != nil {
		err = errors.Join(err, l.lock.Close())
	}
	return err
}
