package relaylog

import (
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
	return binlog.Position{File: s.name, Offset: v.end.Offset}, v.executed()
}

// Purged returns the GTIDs that a reader must already have to be served. Files
// that cannot be read count as purged.
func (l *Log) Purged() gtid.Set {
	v := l.view()
	for _, s := range v.lineage() {
		if s.remote.Load() && s.previous.Load() == nil && s.head.Load() == nil {
			continue // this is asked at every login, and must not wait for the store
		}
		if previous, err := s.keepPrevious(); err == nil {
			return previous.Union(v.implied(s)).Union(v.manifest.Unlogged)
		}
	}
	return gtid.Set{}
}

// Unlogged returns the GTIDs that AddUnlogged has recorded.
func (l *Log) Unlogged() gtid.Set { return l.view().manifest.Unlogged }
