package dump

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	ledgerFolder  = "filtered"
	ledgerVersion = 1
	// ledgerSize bounds the marks left by clients that draw a new server id each time.
	ledgerSize = 10_000
)

// place is a position that can be ordered across files and generations.
type place struct {
	Generation relaylog.GenerationNumber `json:"generation"`
	File       string                    `json:"file"`
	Offset     binlog.Offset             `json:"offset"`
}

func placeIn(file relaylog.File, offset binlog.Offset) place {
	return place{file.Generation, file.Name, offset}
}

func (p place) before(q place) bool {
	return cmp.Or(cmp.Compare(p.Generation, q.Generation), cmp.Compare(len(p.File), len(q.File)),
		cmp.Compare(p.File, q.File), cmp.Compare(p.Offset, q.Offset)) < 0
}

// mark says that whatever a reader holds from some place on came through one filter.
type mark struct {
	Version     int    `json:"version"`
	Fingerprint string `json:"filter"` // empty for none
	From        place  `json:"from"`
	// Changed is set if the reader is known to have had another filter before.
	Changed bool `json:"changed"`
}

// ledger keeps a mark for each server id that has been sent a filtered stream.
// A position inside a transaction means something only under the filter that
// gave it, and the reader cannot say which that was.
type ledger struct {
	dir    string
	logger *zap.Logger
	// A reader's old dump may outlive the start of its next. With several locks,
	// readers that connect together share the disk's syncs.
	locks [32]sync.Mutex
}

func openLedger(dataDir string, logger *zap.Logger) *ledger {
	l := &ledger{dir: filepath.Join(dataDir, ledgerFolder), logger: logger}
	entries, _ := os.ReadDir(l.dir) // it is made when first needed
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range files[min(len(files), ledgerSize):] {
		_ = os.Remove(filepath.Join(l.dir, old.Name())) // the next start tries again
	}
	return l
}

func (l *ledger) path(reader binlog.ServerID) string {
	return filepath.Join(l.dir, fmt.Sprintf("%d.json", reader))
}

// get returns nil for a reader that has never had a filter.
func (l *ledger) get(reader binlog.ServerID) *mark {
	text, err := os.ReadFile(l.path(reader))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var m mark
	if err != nil || json.Unmarshal(text, &m) != nil || m.Version != ledgerVersion {
		return &mark{Fingerprint: "unreadable"}
	}
	return &m
}

// vouches reports whether the transaction that starts at start was sent, if at
// all, through the filter with that fingerprint.
func (m *mark) vouches(fingerprint string, start place) bool {
	return m != nil && m.Fingerprint == fingerprint && !start.before(m.From)
}

// note records that a reader gets a filter from some place on, and returns its
// mark. replacing says that other output is on its way for what lies before.
func (l *ledger) note(reader binlog.ServerID, fingerprint string, from place, replacing bool) *mark {
	if reader == 0 { // it is no one's own
		return nil
	}
	lock := &l.locks[int(reader)%len(l.locks)]
	lock.Lock()
	defer lock.Unlock()
	old := l.get(reader)
	switch {
	case old == nil && fingerprint == "":
		return nil
	case replacing && old != nil && old.Fingerprint == fingerprint && from.before(old.From):
		return old
	case !replacing && old.vouches(fingerprint, from):
		return old
	}
	m := &mark{ledgerVersion, fingerprint, from, replacing || old != nil && (old.Changed || old.Fingerprint != fingerprint)}
	text, err := json.Marshal(m)
	if err == nil {
		err = vfs.OS.MakeDir(l.dir)
	}
	if err == nil {
		err = vfs.Replace(vfs.OS, l.path(reader), text)
	}
	if err != nil {
		// Serving goes on, even from a full disk. Without a mark, a position
		// inside a transaction is never trusted.
		l.logger.Warn("cannot record which filter a reader has", zap.Error(errors.Join(err, os.RemoveAll(l.path(reader)))))
	}
	return m
}
