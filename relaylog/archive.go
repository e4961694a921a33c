package relaylog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog/objects"
)

const (
	archiveInterval = 2 * time.Second
	// listInterval is how soon the relay learns what another relay or a
	// lifecycle rule has done to the archive.
	listInterval = 5 * time.Minute
	// confirmInterval bounds how long a run of uploads goes unrecorded.
	confirmInterval = time.Second
)

// ArchiveOptions say where closed files are kept beyond the local disk.
type ArchiveOptions struct {
	Store     objects.Store
	Retention time.Duration // 0 keeps files of any age
	// Companion names a small file in the data folder that a restored relay needs too.
	Companion string
}

// ArchiveStatus is the state of the archive.
type ArchiveStatus struct {
	URL          string
	Files        int // confirmed to be there
	Bytes        int64
	PendingFiles int // closed, and not confirmed yet
	PendingBytes int64
	Error        string // why the last round of work failed
	ErrorAt      time.Time
}

// archive does all work on the store but readers' own, in one goroutine, so
// that a store which is slow or away holds up nothing else.
type archive struct {
	ArchiveOptions
	log *Log
	due chan struct{}

	listed   map[string]objects.Info // nil when it must be listed again
	listedAt time.Time
	catalog  []byte // as last uploaded

	mu      sync.Mutex // guards fault and faultAt
	fault   string
	faultAt time.Time
}

// ArchiveStatus reports false if the log has no archive.
func (l *Log) ArchiveStatus() (ArchiveStatus, bool) {
	a := l.archive
	if a == nil {
		return ArchiveStatus{}, false
	}
	a.mu.Lock()
	status := ArchiveStatus{URL: a.Store.String(), Error: a.fault, ErrorAt: a.faultAt}
	a.mu.Unlock()
	for _, s := range l.view().segments {
		if s.archived.Load() {
			status.Files, status.Bytes = status.Files+1, status.Bytes+s.size.Load()
		} else if s.closed() {
			status.PendingFiles, status.PendingBytes = status.PendingFiles+1, status.PendingBytes+s.size.Load()
		}
	}
	return status, true
}

func (a *archive) run(ctx context.Context) {
	wake(a.due)
	repeat(ctx, archiveInterval, a.due, func() {
		if err := a.work(ctx); ctx.Err() == nil {
			a.report(err)
		}
	})
}

func (a *archive) report(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err != nil:
		if a.fault == "" || time.Since(a.faultAt) > time.Minute {
			a.log.logger.Error("the archive is not working; local files are kept until it does", zap.Error(err))
			a.faultAt = time.Now()
		}
		a.fault = err.Error()
	case a.fault != "":
		a.log.logger.Info("the archive works again")
		a.fault, a.faultAt = "", time.Time{}
	}
}

func (a *archive) work(ctx context.Context) (err error) {
	if a.log.view().newest() == nil {
		return nil
	}
	defer func() {
		if err != nil {
			a.listed, a.catalog = nil, nil
		}
	}()
	if a.listed == nil || time.Since(a.listedAt) > listInterval {
		if a.listed, err = a.Store.List(ctx); err != nil {
			return err
		}
		a.listedAt = time.Now()
		if err := a.checkOwner(ctx); err != nil {
			return err
		}
		if err := a.reconcile(); err != nil {
			return err
		}
	}
	if err := a.uploadClosed(ctx); err != nil {
		return err
	}
	return a.expire(ctx)
}

// uploadClosed goes in order and stops at the first failure, so the archive has no holes.
func (a *archive) uploadClosed(ctx context.Context) error {
	v := a.log.view()
	if err := a.uploadCatalog(ctx, v.manifest); err != nil {
		return err
	}
	var uploaded []*segment
	recorded := time.Now()
	for _, s := range v.segments[:len(v.segments)-1] {
		if s.archived.Load() {
			continue
		}
		if err := a.upload(ctx, s); err != nil {
			return errors.Join(err, a.confirm(uploaded))
		}
		if uploaded = append(uploaded, s); time.Since(recorded) > confirmInterval {
			if err := a.confirm(uploaded); err != nil {
				return err
			}
			uploaded, recorded = nil, time.Now()
		}
	}
	return a.confirm(uploaded)
}

// upload returns nil once the store has said that it holds the file's bytes.
// Another relay may have put them there.
func (a *archive) upload(ctx context.Context, s *segment) error {
	file, h, err := s.pinWithHead()
	if err != nil {
		return err
	}
	defer file.Close()
	// Damage must not become the only copy.
	x, err := s.scanClosed(h, nil, func(binlog.Offset) error { return ctx.Err() })
	if err != nil {
		return err
	}
	digest, err := objects.DigestOf(io.NewSectionReader(file, 0, s.size.Load()))
	if err != nil {
		return s.fault(0, err)
	}
	key := s.key()
	there, err := a.Store.Checksum(ctx, key)
	if errors.Is(err, objects.ErrNotFound) {
		// The index goes first, so that no file is found without one.
		if err = a.putBytes(ctx, seekKey(key), seekIndex{h.fingerprint, s.end(), x.all()}.encode()); err == nil {
			err = a.Store.Put(ctx, key, io.NewSectionReader(file, 0, s.size.Load()), digest)
		}
		if err == nil {
			there, err = a.Store.Checksum(ctx, key)
		}
	}
	if err == nil && there != digest.SHA256 {
		err = fmt.Errorf("%v/%s is another log's file, not %s: give this relay an archive.url of its own", a.Store, key, s.path())
	}
	if err == nil {
		a.log.logger.Info("archived", zap.String("file", s.path()), zap.String("key", key))
	}
	return err
}

func (a *archive) putBytes(ctx context.Context, key string, data []byte) error {
	digest, err := objects.DigestOf(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return a.Store.Put(ctx, key, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), digest)
}

func (a *archive) getBytes(ctx context.Context, key string) ([]byte, error) {
	body, err := a.Store.Get(ctx, key, 0)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, 256<<20)) // an index of a 100 GB file is smaller
}

// confirm lets retention remove the local copies.
func (a *archive) confirm(uploaded []*segment) error {
	if len(uploaded) == 0 {
		return nil
	}
	err := a.saveList(a.log.view().segments, uploaded)
	// On a full disk, removing them is the way out. The next listing mends the list.
	for _, s := range uploaded {
		s.archived.Store(true)
	}
	wake(a.log.purgeDue)
	return err
}

// expire applies the archive's retention, to files that only it holds and that
// no reader of this relay needs. The newest stays, for a relay to start from.
func (a *archive) expire(ctx context.Context) error {
	if a.Retention == 0 {
		return nil
	}
	segments, n := a.log.view().segments, 0
	for n+1 < len(segments) && segments[n].remote.Load() && segments[n+1].archived.Load() && time.Since(segments[n].modified) > a.Retention && segments[n].retire(false) {
		n++
	}
	if n == 0 {
		return nil
	}
	if err := a.replaceHistory(n, nil); err != nil {
		return err
	}
	for _, s := range segments[:n] {
		if err := errors.Join(a.Store.Remove(ctx, s.key()), a.Store.Remove(ctx, seekKey(s.key()))); err != nil {
			return err
		}
		a.log.logger.Info("removed from the archive", zap.String("key", s.key()))
	}
	return nil
}
