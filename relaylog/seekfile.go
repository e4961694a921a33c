package relaylog

import (
	"cmp"
	"errors"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/objects"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

const (
	seekDir = "seek"
	// smallFile is the size below which a scan costs less than a seek file.
	smallFile = 64 << 10
)

func (s *segment) seekPath() string {
	return s.log.path(filepath.Join(seekDir, File{Generation: s.generation, Name: s.name}.QualifiedName()+".idx"))
}

// readSeekIndex returns what can be used of the seek file and the seal, which may be nothing.
func (s *segment) readSeekIndex(h *head) seekindex.Index { return s.readSeekIndexOf(h.fingerprint) }

// readAnySeekIndex is readSeekIndex for a file whose head is lost.
func (s *segment) readAnySeekIndex() seekindex.Index {
	return s.readSeekIndexOf(cmp.Or(s.sealed().Fingerprint, s.decodeSeekFile().Fingerprint))
}

func (s *segment) readSeekIndexOf(fingerprint Fingerprint) seekindex.Index {
	known := s.sealed()
	sealed := seekindex.Index{Fingerprint: known.Fingerprint, Synced: known.Size}.Of(fingerprint)
	if sealed.Fingerprint != "" && sealed.Synced < smallFile {
		return sealed
	}
	if stored := s.decodeSeekFile().Of(fingerprint); stored.Fingerprint != "" {
		stored.Synced = max(stored.Synced, sealed.Synced)
		return stored
	}
	return sealed
}

func (s *segment) decodeSeekFile() seekindex.Index {
	data, _ := vfs.ReadFile(s.log.fs, s.seekPath()) // a scan can do without it
	return seekindex.Decode(data)
}

// fetchSeekIndex is readSeekIndex for a file that may be in the archive.
func (s *segment) fetchSeekIndex(h *head) (seekindex.Index, error) {
	if !s.remote.Load() {
		return s.readSeekIndex(h), nil
	}
	a := s.log.archive
	data, err := objects.GetBytes(a.reading, a.Store, seekKey(s.key()))
	if err != nil && !errors.Is(err, objects.ErrNotFound) {
		return seekindex.Index{}, a.readFault(errors.New(err.Error())) // which must not pass for io.EOF
	}
	return seekindex.Decode(data).Of(h.fingerprint), nil
}

func (s *segment) readSyncedMark(h *head) binlog.Offset {
	if known := s.sealed(); known.Fingerprint == h.fingerprint {
		return known.Size
	}
	header := make([]byte, seekindex.HeaderSize)
	if f, err := s.log.fs.Open(s.seekPath()); err == nil {
		_, _ = f.ReadAt(header, 0) // a short read fails its checksum
		_ = f.Close()
	}
	return seekindex.Decode(header).Of(h.fingerprint).Synced
}

// checkpoints returns the file's checkpoints, the last of them at its end.
func (s *segment) checkpoints() ([]seekindex.Checkpoint, error) {
	if v := s.log.view(); v.newest() == s {
		return seekindex.WithEnd(v.checkpoints, v.end), nil
	}
	if all := s.unsealed.Load(); all != nil {
		return *all, nil
	}
	h, err := s.loadHead()
	if err != nil {
		return nil, err
	}
	s.indexing.Lock()
	defer s.indexing.Unlock()
	index, err := s.fetchSeekIndex(h)
	if err != nil {
		return nil, s.fault(0, err)
	}
	stored := index.Checkpoints
	if n := len(stored); n > 0 && stored[n-1].Offset == s.end() {
		return stored, nil
	}
	x, err := s.scanClosed(h, stored, nil)
	if err != nil {
		return nil, err
	}
	if !s.log.readOnly && !s.remote.Load() && s.end() >= smallFile {
		if err := s.saveSeekIndex(x); err != nil {
			s.log.logger.Warn("cannot save a rebuilt seek index", zap.String("file", s.path()), zap.Error(err))
		}
	}
	return x.All(), nil
}

// saveSeekIndex writes the seek file anew, from a scan of the whole file.
func (s *segment) saveSeekIndex(x *seekindex.Builder) error {
	h, err := s.loadHead()
	if err != nil {
		return err
	}
	index := x.Index(h.fingerprint)
	if !s.closed() { // more will follow, and the end need not be synced
		index = seekindex.Index{Fingerprint: h.fingerprint, Checkpoints: x.Checkpoints()}
	}
	return vfs.Replace(s.log.fs, s.seekPath(), index.Encode())
}

// scanClosed checks a closed file from the last of the checkpoints to its end.
func (s *segment) scanClosed(h *head, from []seekindex.Checkpoint, progress func(binlog.Offset) error) (*seekindex.Builder, error) {
	file, err := s.pin()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	x := seekindex.NewBuilder(&h.format, from)
	if err := x.Scan(binlog.NewScanner(file, 0, s.end()), progress); err != nil {
		return nil, s.fault(x.Offset(), err)
	}
	if x.Whole().Offset != s.end() {
		return nil, s.fault(min(x.Whole().Offset, s.end()), errShort(max(x.Whole().Offset, s.end())))
	}
	return x, nil
}
