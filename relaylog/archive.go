package relaylog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/relaylog/objects"
)

const (
	archiveInterval = 2 * time.Second
	// listInterval is how soon the relay learns what another relay or a
	// lifecycle rule has done to the archive.
	listInterval = 5 * time.Minute
	// probeInterval is how soon an idle relay learns that the store is away.
	probeInterval = 5 * time.Second
	// A failed round may have listed or read much, so the next one waits
	// restFactor times as long as it took, up to longestRest.
	restFactor  = 3
	longestRest = 30 * time.Second
	// ingestPatience is how long a silent store may hold up ingest.
	ingestPatience = 2 * time.Second
)

var errSharedPrefix = errors.New("give this relay an archive.url of its own")

// ArchiveOptions say where closed files are kept beyond the local disk.
type ArchiveOptions struct {
	Store     objects.Store
	Retention time.Duration // 0 keeps files of any age
	// Companion names a small file in the data folder that a restored relay needs too.
	Companion string
	// Upstreams are the addresses that the relay follows. While none of them
	// answers, only a log that came from one of them is restored.
	Upstreams []string
}

// ArchiveStatus is the state of the archive.
type ArchiveStatus struct {
	URL          string
	Files        int // confirmed to be there
	Bytes        int64
	PendingFiles int // closed, and not confirmed yet
	PendingBytes int64
	Error        string // why the last round of work failed
	FailingSince time.Time
}

// archive does all work on the store but readers' own, in one goroutine, so
// that a store which is slow or away holds up nothing else.
type archive struct {
	ArchiveOptions
	log *Log
	due chan struct{}

	// reading ends with Run, so that no reader of a silent store holds up a shutdown.
	reading     context.Context
	stopReading context.CancelFunc
	// known is set once the log's first file is known to be the oldest there is.
	known atomic.Bool
	// doubted is set when a reader has missed an object.
	doubted atomic.Bool
	reads   atomic.Int64 // that the store has answered

	listedAt time.Time // zero when the store must be listed again
	probedAt time.Time
	settled  int    // generations whose series have been checked against a listing
	catalog  []byte // as last uploaded

	mu                     sync.Mutex // guards the three below
	fault                  string
	failingSince, loggedAt time.Time
}

func newArchive(l *Log, options ArchiveOptions) *archive {
	a := &archive{ArchiveOptions: options, log: l, due: make(chan struct{}, 1)}
	a.reading, a.stopReading = context.WithCancel(context.Background())
	return a
}

// ArchiveStatus reports false if the log has no archive.
func (l *Log) ArchiveStatus() (ArchiveStatus, bool) {
	a := l.archive
	if a == nil {
		return ArchiveStatus{}, false
	}
	a.mu.Lock()
	status := ArchiveStatus{URL: a.Store.String(), Error: a.fault, FailingSince: a.failingSince}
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
	context.AfterFunc(ctx, a.stopReading)
	var restUntil time.Time
	wake(a.due)
	repeat(ctx, archiveInterval, a.due, func() {
		began := time.Now()
		if began.Before(restUntil) || a.log.view().newest() == nil {
			return
		}
		err := a.work(ctx)
		if err != nil {
			restUntil = time.Now().Add(min(restFactor*time.Since(began), longestRest))
		}
		if ctx.Err() == nil {
			a.report(err)
		}
	})
}

func (a *archive) report(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err != nil:
		if a.fault == "" {
			a.failingSince = time.Now()
		}
		if a.fault == "" || time.Since(a.loggedAt) > time.Minute {
			a.log.logger.Error("the archive is not working; local files are kept until it does", zap.Error(err))
			a.loggedAt = time.Now()
		}
		a.fault = err.Error()
	case a.fault != "":
		a.log.logger.Info("the archive works again")
		a.fault, a.failingSince = "", time.Time{}
	}
}

// work is one round, on a log that has a file.
func (a *archive) work(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			a.listedAt = time.Time{}
		}
	}()
	if err := a.survey(ctx); err != nil {
		return err
	}
	if err := a.uploadClosed(ctx); err != nil {
		return err
	}
	return a.expire(ctx)
}

// survey lists the store when that is due, and otherwise sees that it is still there.
func (a *archive) survey(ctx context.Context) error {
	if !a.doubted.Swap(false) && a.settled == len(a.log.view().manifest.Generations) && time.Since(a.listedAt) < listInterval {
		if time.Since(a.probedAt) < probeInterval {
			return nil
		}
		a.probedAt = time.Now()
		if _, err := a.Store.Checksum(ctx, a.log.view().manifest.catalogKey()); !errors.Is(err, objects.ErrNotFound) {
			return err
		}
	}
	listed, err := a.Store.List(ctx)
	if err != nil {
		return err
	}
	if _, there := listed[a.log.view().manifest.catalogKey()]; !there {
		a.catalog = nil
	}
	a.listedAt, a.probedAt = time.Now(), time.Now()
	if err = a.checkOwner(ctx, listed); err == nil {
		err = a.settleSeries(ctx, listed)
	}
	if err == nil {
		err = a.reconcile(ctx, listed)
	}
	if err == nil || errors.Is(err, errSharedPrefix) {
		a.known.Store(true)
	}
	return err
}

// readFault sorts an error from reading an object into damage and faults that may pass.
func (a *archive) readFault(err error) error {
	if errors.Is(err, objects.ErrCorrupt) || errors.Is(err, io.EOF) {
		return err
	}
	if errors.Is(err, objects.ErrNotFound) {
		a.doubted.Store(true) // the next listing decides
	}
	return &SourceError{fmt.Errorf("%w: %w", ErrArchiveAway, err)}
}

// await runs a job that reads from the store, and waits for it while the store
// keeps answering. A job that is left behind ends with its request, or with Run.
func (a *archive) await(ctx context.Context, job func() error) error {
	done := make(chan error, 1)
	go func() { done <- job() }()
	for reads := int64(-1); reads != a.reads.Load(); {
		reads = a.reads.Load()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(ingestPatience):
		}
	}
	return &SourceError{fmt.Errorf("%w: it has been silent for %v", ErrArchiveAway, ingestPatience)}
}
