package relaylog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"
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
	publishing sync.Mutex // orders changes of current

	listing sync.Mutex // held to change the files on disk that list others
	retired []*segment // purged but not yet removed; guarded by listing

	writer  *Writer
	archive *archive // nil without one
	damage  error    // in the newest file of a log that is only inspected

	syncDue, purgeDue chan struct{} // wake Run
}

// view is the log at one moment. It never changes, so readers need no lock.
type view struct {
	manifest *manifest
	segments []*segment
	// The newest segment's checkpoints, synced or not, and its readable end.
	checkpoints []checkpoint
	end         checkpoint
	recent      recent
	outdated    chan struct{} // closed when a later view is published
}

func (l *Log) view() *view { return l.current.Load() }

func (l *Log) publish(change func(*view)) {
	l.publishing.Lock()
	defer l.publishing.Unlock()
	old := l.view()
	v := *old
	v.outdated = make(chan struct{})
	change(&v)
	l.current.Store(&v)
	close(old.outdated)
}

// Open locks the data folder, creates it if need be, and recovers from a crash.
func Open(dir string, options Options) (*Log, error) {
	l := newLog(dir, options)
	err := l.acquire()
	if err == nil {
		err = l.load()
	}
	if err == nil {
		err = l.clearRestore()
	}
	if err == nil {
		l.writer = &Writer{log: l}
		err = l.writer.recover()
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
	if err == nil && l.damage != nil {
		return nil, l.damage
	}
	return l, err
}

func inspect(dir string, options Options) (*Log, error) {
	l := newLog(dir, options)
	l.readOnly = true
	if err := l.load(); err != nil {
		return nil, err
	}
	if s := l.view().newest(); s != nil {
		var found tail
		if found, l.damage = s.findTail(s.end()); l.damage == nil {
			l.publishTail(s, found.indexer)
		}
	}
	return l, nil
}

func newLog(dir string, options Options) *Log {
	l := &Log{
		dir: dir, options: options, fs: cmp.Or(options.FS, vfs.OS), logger: cmp.Or(options.Logger, zap.NewNop()),
		syncDue: make(chan struct{}, 1), purgeDue: make(chan struct{}, 1),
	}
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

func (l *Log) load() error {
	m, err := l.loadManifest()
	if err != nil {
		return err
	}
	segments, err := l.loadIndex(m)
	if err != nil {
		return err
	}
	// A crash can leave a generation that was announced and never got a file.
	if n := len(m.Generations); len(segments) == 0 {
		m.Generations = nil
	} else if int(segments[len(segments)-1].generation) < n {
		m.StartOver, m.Generations = !m.Generations[n-1].Continues, m.Generations[:n-1]
	}
	if l.archive != nil {
		segments = l.archive.loadList(m, segments)
	}
	v := &view{manifest: m, segments: segments, outdated: make(chan struct{})}
	l.current.Store(v)
	return nil
}

// Close syncs the log and unlocks it. The writer and Run must have stopped.
func (l *Log) Close() error {
	var err error
	if l.writer != nil {
		err = l.writer.close()
	}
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

// Files lists the stored files, oldest first.
func (l *Log) Files() []File {
	segments := l.view().segments
	files := make([]File, len(segments))
	for i, s := range segments {
		files[i] = s.describe()
	}
	return files
}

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

func (v *view) newest() *segment {
	if len(v.segments) == 0 {
		return nil
	}
	return v.segments[len(v.segments)-1]
}

// before returns every GTID that the relay had when the file began. It only
// grows along a lineage, across generations too.
func (v *view) before(s *segment) (gtid.Set, error) {
	previous, err := s.previousGTIDs()
	if err != nil {
		return gtid.Set{}, err
	}
	return previous.Union(v.manifest.generation(s.generation).implied(s.name)), nil
}

func (v *view) executed() gtid.Set {
	before, _ := v.before(v.newest()) // the newest file's head is always loaded
	return before.Union(v.end.gtids).Union(v.manifest.Unlogged)
}

// local returns the files on the local disk among segments, which are the newest.
func local(segments []*segment) []*segment {
	return segments[sort.Search(len(segments), func(i int) bool { return !segments[i].remote.Load() }):]
}

// lineage returns the newest files that follow one another without a break.
func (v *view) lineage() []*segment {
	first := GenerationNumber(len(v.manifest.Generations))
	for first > 1 && v.manifest.generation(first).Continues {
		first--
	}
	i, _ := slices.BinarySearchFunc(v.segments, first, func(s *segment, n GenerationNumber) int { return cmp.Compare(s.generation, n) })
	return v.segments[i:]
}

// publishTail makes the whole transactions that x has seen readable.
func (l *Log) publishTail(s *segment, x *indexer) {
	l.publish(func(v *view) { v.setTail(s, x) })
}

func (v *view) setTail(s *segment, x *indexer) {
	v.checkpoints, v.end, v.recent = x.checkpoints, x.whole.clone(), recent{}
	s.size.Store(int64(v.end.offset))
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
