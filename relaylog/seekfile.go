package relaylog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/objects"
)

// A seek file is a run of records, each a length (4), a CRC32 (4) and a body.
//
//	first   "relay seek 1", fingerprint (16)
//	second  synced offset (8); the only one that is overwritten, so it may be torn
//	others  offset (8), last event (8), newest time (4), anonymous (1), GTID set
//
// Nothing is written here before the bytes that it describes are synced, so
// the file is never ahead of the log and needs no sync of its own.
const (
	seekDir        = "seek"
	seekMagic      = "relay seek 1"
	recordOverhead = 8
	markOffset     = recordOverhead + len(seekMagic) + fingerprintSize
	markSize       = recordOverhead + 8
	seekHeaderSize = markOffset + markSize

	// smallFile is the size below which a scan costs less than a seek file.
	smallFile = 64 << 10
)

// seekIndex is the valid start of a seek file.
type seekIndex struct {
	fingerprint Fingerprint // "" if the file is missing or unreadable
	synced      binlog.Offset
	checkpoints []checkpoint
}

func (s *segment) seekPath() string {
	return s.log.path(filepath.Join(seekDir, File{Generation: s.generation, Name: s.name}.QualifiedName()+".idx"))
}

func appendRecord(b, body []byte) []byte {
	b = binary.LittleEndian.AppendUint32(b, uint32(len(body)))
	return append(binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(body)), body...)
}

// nextRecord returns a cursor over the next body, which is Short if there is none.
func nextRecord(c *binlog.Cursor) binlog.Cursor {
	size, sum := c.Uint(4), c.Uint(4)
	body := c.Bytes(int(size))
	return binlog.Cursor{Rest: body, Short: c.Short || uint64(crc32.ChecksumIEEE(body)) != sum}
}

func appendSeekHeader(b []byte, fingerprint Fingerprint, synced binlog.Offset) []byte {
	return appendMark(appendRecord(b, []byte(seekMagic+fingerprint)), synced)
}

func appendMark(b []byte, synced binlog.Offset) []byte {
	return appendRecord(b, binary.LittleEndian.AppendUint64(nil, uint64(synced)))
}

func appendCheckpoints(b []byte, checkpoints []checkpoint) []byte {
	var body []byte
	for _, c := range checkpoints {
		body = binary.LittleEndian.AppendUint64(body[:0], uint64(c.offset))
		body = binary.LittleEndian.AppendUint64(body, uint64(c.lastEvent))
		body = append(binary.LittleEndian.AppendUint32(body, c.newest), 0)
		if c.anonymous {
			body[len(body)-1] = 1
		}
		body = c.gtids.AppendEncoded(body)
		b = appendRecord(b, body)
	}
	return b
}

func (x seekIndex) encode() []byte {
	return appendCheckpoints(appendSeekHeader(nil, x.fingerprint, x.synced), x.checkpoints)
}

func decodeSeekIndex(data []byte) seekIndex {
	file := binlog.Cursor{Rest: data}
	r := nextRecord(&file)
	magic := string(r.Bytes(len(seekMagic)))
	x := seekIndex{fingerprint: Fingerprint(r.Bytes(fingerprintSize))}
	if r.Short || magic != seekMagic {
		return seekIndex{}
	}
	if r = nextRecord(&binlog.Cursor{Rest: file.Bytes(markSize)}); !r.Short {
		x.synced = binlog.Offset(r.Uint(8))
	}
	for previous := binlog.FirstOffset; ; {
		r = nextRecord(&file)
		c := checkpoint{offset: binlog.Offset(r.Uint(8)), lastEvent: binlog.Offset(r.Uint(8)), newest: uint32(r.Uint(4)), anonymous: r.Uint(1) != 0}
		var err error
		if c.gtids, err = gtid.Decode(r.Rest); err != nil || r.Short || c.offset <= previous {
			return x
		}
		x.checkpoints, x.synced, previous = append(x.checkpoints, c), max(x.synced, c.offset), c.offset
	}
}

// readSeekIndex returns what can be used of the seek file and the seal, which may be nothing.
func (s *segment) readSeekIndex(h *head) seekIndex {
	known := s.sealed()
	x := seekIndex{fingerprint: known.fingerprint, synced: known.size}.of(h)
	if x.fingerprint != "" && x.synced < smallFile {
		return x
	}
	data, _ := vfs.ReadFile(s.log.fs, s.seekPath())
	if stored := decodeSeekIndex(data).of(h); stored.fingerprint != "" {
		stored.synced = max(stored.synced, x.synced)
		return stored
	}
	return x
}

// fetchSeekIndex is readSeekIndex for a file that may be in the archive.
func (s *segment) fetchSeekIndex(h *head) (seekIndex, error) {
	if !s.remote.Load() {
		return s.readSeekIndex(h), nil
	}
	a := s.log.archive
	data, err := objects.GetBytes(a.reading, a.Store, seekKey(s.key()))
	if err != nil && !errors.Is(err, objects.ErrNotFound) {
		return seekIndex{}, a.readFault(errors.New(err.Error())) // which must not pass for io.EOF
	}
	return decodeSeekIndex(data).of(h), nil
}

func (s *segment) readSyncedMark(h *head) binlog.Offset {
	if known := s.sealed(); known.fingerprint == h.fingerprint {
		return known.size
	}
	header := make([]byte, seekHeaderSize)
	if f, err := s.log.fs.Open(s.seekPath()); err == nil {
		_, _ = f.ReadAt(header, 0) // a short read fails its checksum
		_ = f.Close()
	}
	return decodeSeekIndex(header).of(h).synced
}

// of drops an index that describes some other file.
func (x seekIndex) of(h *head) seekIndex {
	if h != nil && x.fingerprint != h.fingerprint {
		return seekIndex{}
	}
	return x
}

// checkpoints returns the file's checkpoints, the last of them at its end.
func (s *segment) checkpoints() ([]checkpoint, error) {
	if v := s.log.view(); v.newest() == s {
		return withEnd(v.checkpoints, v.end), nil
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
	stored := index.checkpoints
	if n := len(stored); n > 0 && stored[n-1].offset == s.end() {
		return stored, nil
	}
	x, err := s.scanClosed(h, stored, nil)
	if err != nil {
		return nil, err
	}
	if !s.log.readOnly && !s.remote.Load() && s.end() >= smallFile {
		if err := s.saveSeekIndex(h, x); err != nil {
			s.log.logger.Warn("cannot save a rebuilt seek index", zap.String("file", s.path()), zap.Error(err))
		}
	}
	return x.all(), nil
}

func (s *segment) saveSeekIndex(h *head, x *indexer) error {
	return vfs.Replace(s.log.fs, s.seekPath(), seekIndex{h.fingerprint, x.whole.offset, x.all()}.encode())
}

// scanClosed checks a closed file from the last of the checkpoints to its end.
func (s *segment) scanClosed(h *head, from []checkpoint, progress func(binlog.Offset) error) (*indexer, error) {
	file, err := s.pin()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	x := newIndexer(&h.format, from)
	if err := x.scan(binlog.NewScanner(file, 0, s.end()), progress); err != nil {
		return nil, s.fault(x.offset, err)
	}
	if x.whole.offset != s.end() {
		return nil, s.fault(min(x.whole.offset, s.end()), errShort(max(x.whole.offset, s.end())))
	}
	return x, nil
}
