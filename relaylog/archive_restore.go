package relaylog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/objects"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

const (
	// restoringName holds the path of the file that a restore is downloading.
	restoringName = "restoring"
	// restorePatience is how long a first start waits for a silent store.
	restorePatience = 5 * time.Second
)

// Origin is a server that the relay could follow.
type Origin struct {
	Source   uuid.UUID // the mysqld whose log it offers
	Executed gtid.Set
}

// CanRestore reports whether the log is empty and has an archive.
func (w *Writer) CanRestore() bool { return w.log.archive != nil && w.log.view().newest() == nil }

// Restore fills an empty log from the archive, if that holds the log of one of
// the origins. It downloads only the newest file, which a source must then prove
// to be its own as after any restart. After an error, Rewind readies the log
// for any source.
func (w *Writer) Restore(ctx context.Context, origins []Origin) (restored bool, _ error) {
	a := w.log.archive
	found, err := a.findRestorable(ctx, origins)
	if found != nil {
		err = w.restore(ctx, found)
		w.restoring = true
	}
	if ctx.Err() == nil {
		a.report(err)
	}
	return w.open != nil, err
}

func (a *archive) findRestorable(ctx context.Context, origins []Origin) (*archivedLog, error) {
	// A listing may take long, so one small request decides whether to wait for it.
	probing, cancel := context.WithTimeout(ctx, restorePatience)
	defer cancel()
	if _, err := a.Store.Checksum(probing, a.log.view().manifest.catalogKey()); err != nil && !errors.Is(err, objects.ErrNotFound) {
		return nil, err
	}
	listed, err := a.Store.List(ctx)
	if err != nil {
		return nil, err
	}
	catalogs, err := a.readCatalogs(ctx, listed)
	if err != nil {
		return nil, err
	}
	logs := a.archivedLogs(catalogs, listed)
	for _, log := range logs {
		if wanted, err := a.isWanted(log, origins); err != nil {
			return nil, err
		} else if wanted {
			return &log, nil
		}
	}
	if len(logs) > 0 && len(origins) == 0 {
		return nil, fmt.Errorf("%v holds the log of %q, and no server answers to say that it is this relay's: to restore it all the same, add such an address to upstream.addresses", a.Store, logs[0].Upstreams)
	}
	return nil, nil
}

// isWanted keeps a prefix that was named by mistake from being served to replicas.
func (a *archive) isWanted(log archivedLog, origins []Origin) (bool, error) {
	for _, origin := range origins {
		if origin.Source == log.generation(log.last.generation).Source {
			return true, nil
		}
		if continued, err := log.continuedBy(origin.Executed); continued || err != nil {
			return continued, err
		}
	}
	return len(origins) == 0 && slices.ContainsFunc(log.Upstreams, func(address string) bool { return slices.Contains(a.Upstreams, address) }), nil
}

func (w *Writer) restore(ctx context.Context, found *archivedLog) error {
	l, a := w.log, w.log.archive
	s := &segment{log: l, generation: found.last.generation, name: found.last.name}
	if err := vfs.Replace(l.fs, l.path(restoringName), []byte(s.path())); err != nil {
		return err
	}
	if err := a.download(ctx, found.last.key(), s); err != nil {
		return fmt.Errorf("restoring %s: %w", s.path(), err)
	}
	s.size.Store(found.last.size.Load())
	x, err := s.findTail(false)
	if err != nil {
		return err
	}
	if len(found.Companion) > 0 {
		if err := vfs.Replace(l.fs, l.path(a.Companion), found.Companion); err != nil {
			return err
		}
	}
	segments := chain(found.history, []*segment{s})
	if _, err := segments[0].keepPrevious(); errors.Is(err, ErrArchiveAway) {
		return err // gtid_purged needs it
	}
	if err := a.saveList(segments, nil); err != nil {
		return err
	}

	w.syncing.Lock()
	defer w.syncing.Unlock()
	if err := w.listRestored(found, segments, x); err != nil {
		return err
	}
	a.known.Store(true)
	l.logger.Info("restored the log from the archive", zap.Int("files", len(segments)), zap.String("newest", s.path()))
	if w.failed = w.resume(x); w.failed == nil {
		_, w.failed = w.sync()
	}
	return w.failed
}

// listRestored makes the segments the log. The last is on the disk, and x has scanned it.
func (w *Writer) listRestored(found *archivedLog, segments []*segment, x *seekindex.Builder) error {
	l, s := w.log, segments[len(segments)-1]
	l.listing.Lock()
	defer l.listing.Unlock()
	m, err := l.editManifest(func(m *manifest) {
		// Generations that have no file in the archive yet will be proved again.
		m.Generations, m.Unlogged = found.Generations[:s.generation], found.Unlogged
		last := &m.Generations[s.generation-1]
		last.Jumps = last.jumpsUpTo(s.name)
		last.reopen()
	})
	if err != nil {
		return err
	}
	open := newActive(s, s.head.Load())
	open.synced = x.Offset()
	if err := open.openAndList(segments); err != nil {
		w.relist = true
		return err
	}
	w.open = open
	l.publish(func(v *view) {
		v.manifest, v.segments, v.writing = m, segments, []*active{open}
		v.setTail(s, x)
		l.byName.add(segments...)
	})
	return nil
}

// clearRestore clears up after a restore. The file of one that did not finish
// would stand in the way of the source's file of that name.
func (l *Log) clearRestore() error {
	path, err := vfs.ReadFile(l.fs, l.path(restoringName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if generation, name := cutGeneration(string(path), "/"); l.view().newest() == nil && generation > 0 && checkName(name) == nil {
		if err := (&segment{log: l, generation: generation, name: name}).removeFiles(); err != nil {
			return err
		}
		if err := l.fs.Remove(l.path(archivedName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(l.fs.Remove(l.path(restoringName)), l.fs.SyncDir(l.dir))
}

func (a *archive) download(ctx context.Context, key string, s *segment) error {
	want, err := a.Store.Checksum(ctx, key)
	if err != nil {
		return err
	}
	if err := a.log.fs.MakeDir(a.log.path(s.generation.String())); err != nil {
		return err
	}
	return vfs.ReplaceWith(a.log.fs, a.log.path(s.path()), func(w io.Writer) error {
		got, err := a.fetch(ctx, key, w)
		if err == nil && want != "" && got.SHA256 != want {
			err = fmt.Errorf("%v/%s: %w", a.Store, key, objects.ErrCorrupt)
		}
		return err
	})
}
