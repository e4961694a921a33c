package relaylog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
)

// Options are a log's settings.
type Options struct {
	Retention    time.Duration // 0 keeps files of any age
	MaxSize      int64         // 0 for no cap
	SyncInterval time.Duration // 0 syncs after every batch

	Archive     *ArchiveOptions          // optional
	ObserveSync func(took time.Duration) // optional
	FS          vfs.FS                   // by default the real one
	Logger      *zap.Logger              // by default silent
}

// Log is a data folder. Its methods may be called from any goroutine.
type Log struct {
	dir      string
	options  Options
	fs       vfs.FS
	logger   *zap.Logger
	readOnly bool
	lock     io.Closer

	current    atomic.Pointer[view]
	publishing sync.Mutex // orders changes of current, and guards byName
	byName     nameIndex

	// The locks are taken in this order: purging, Writer.syncing, listing, publishing.
	purging sync.Mutex // held for a whole purge
	listing sync.Mutex // held to change the files that list others; guards the four below
	index   *vfs.List  // relay.index
	seals   *vfs.List
	surplus int        // seals of files that are gone
	retired []*segment // purged but not yet removed

	writer  *Writer
	archive *archive // nil without one
	damage  error    // in the newest file; only Verify goes on despite it

	syncDue, purgeDue chan struct{} // wake Run
}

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

func (l *Log) path(name string) string { return filepath.Join(l.dir, name) }

// Identity returns the id and uuid that were chosen when the folder was made.
func (l *Log) Identity() Identity { return l.view().manifest.Identity }

// Changed returns a channel that is closed when the log next changes. Call it
// before looking at the log, so that no change falls in between.
func (l *Log) Changed() <-chan struct{} { return l.view().outdated }

// Generations lists every generation that the log has had, oldest first.
func (l *Log) Generations() []Generation { return slices.Clone(l.view().manifest.Generations) }

// End returns the end of the last whole transaction, and all GTIDs up to
// there. The position is zero while nothing is stored.
func (l *Log) End() (binlog.Position, gtid.Set) {
	v := l.view()
	s := v.newest()
	if s == nil {
		return binlog.Position{}, gtid.Set{}
	}
	return binlog.Position{File: s.name, Offset: v.end.offset}, v.executed()
}

// Purged returns the GTIDs that a reader must already have to be served. Files
// that cannot be read count as purged.
func (l *Log) Purged() gtid.Set {
	v := l.view()
	for _, s := range v.lineage() {
		if s.remote.Load() && s.previous == nil && s.head.Load() == nil {
			continue // this is asked at every login, and must not wait for the store
		}
		if before, err := v.before(s); err == nil {
			return before.Union(v.manifest.Unlogged)
		}
	}
	return gtid.Set{}
}

// Unlogged returns the GTIDs that AddUnlogged has recorded.
func (l *Log) Unlogged() gtid.Set { return l.view().manifest.Unlogged }

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
