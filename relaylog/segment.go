package relaylog

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
)

// segment is one stored file, shared by all its readers.
type segment struct {
	log        *Log
	generation GenerationNumber
	name       string

	size     atomic.Int64            // readable bytes; final once next is set
	next     atomic.Pointer[segment] // nil for the newest
	modified time.Time               // final once next is set
	head     atomic.Pointer[head]    // read when first needed
	removed  atomic.Bool

	mu      sync.Mutex // guards readers, holds and file
	readers int
	holds   int      // readers that must finish what they have begun
	file    vfs.File // open while there are readers

	indexing sync.Mutex // so that a lost seek index is rebuilt once
}

func (s *segment) describe() File {
	f := File{Generation: s.generation, Name: s.name}
	if s.closed() {
		f.Modified = s.modified
	}
	f.Size = s.end()
	return f
}

func (s *segment) path() string { return File{Generation: s.generation, Name: s.name}.Path() }

func (s *segment) closed() bool { return s.next.Load() != nil }

func (s *segment) end() binlog.Offset { return binlog.Offset(s.size.Load()) }

// pin keeps the file from being purged until unpin, and returns its bytes.
func (s *segment) pin() (io.ReaderAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed.Load() {
		return nil, ErrUnknownFile
	}
	if s.readers == 0 {
		file, err := s.log.fs.Open(s.log.path(s.path()))
		if err != nil {
			return nil, s.fault(0, &SourceError{err})
		}
		s.file = file
	}
	s.readers++
	return pinned{s, s.file}, nil
}

func (s *segment) unpin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers--; s.readers == 0 && !s.removed.Load() {
		_ = s.file.Close() // only read
	}
}

// hold runs read with a pinned file that stays open even if it is retired meanwhile.
func (s *segment) hold(read func() error) error {
	s.mu.Lock()
	if s.removed.Load() {
		s.mu.Unlock()
		return s.fault(0, &SourceError{ErrEvicted})
	}
	s.holds++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.holds--; s.holds == 0 && s.removed.Load() {
			_ = s.file.Close() // only read
		}
	}()
	return read()
}

// retire bars the file to readers. It fails if there are some, unless forced.
func (s *segment) retire(force bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers > 0 && !force {
		return false
	}
	if !s.removed.Swap(true) && s.readers > 0 && s.holds == 0 {
		_ = s.file.Close() // or a stalled reader would keep the space
	}
	return true
}

// pinned reads a segment, and marks its errors as not being the bytes' fault.
type pinned struct {
	segment *segment
	file    io.ReaderAt
}

func (p pinned) ReadAt(b []byte, offset int64) (int, error) {
	n, err := p.file.ReadAt(b, offset)
	switch {
	case err == nil:
		return n, nil
	case p.segment.removed.Load():
		err = ErrEvicted
	case errors.Is(err, io.EOF) && offset+int64(len(b)) <= p.segment.size.Load():
		return n, io.EOF
	case errors.Is(err, io.EOF):
		err = errors.New("the log was cut back after a failed sync")
	}
	return n, &SourceError{err}
}

// head is what the events that open a file say.
type head struct {
	format      binlog.Format
	previous    gtid.Set
	fingerprint Fingerprint
	end         binlog.Offset // where transactions start
}

// Fingerprint tells files of the same name apart. It is a hash of the format
// description, which holds the server's id and the time the file was made.
type Fingerprint string

const fingerprintSize = 16

// FingerprintOf returns the fingerprint of the file that f describes.
func FingerprintOf(f *binlog.Format) Fingerprint {
	e := f.Restated(0)
	sum := sha256.Sum256(e[:len(e)-binlog.ChecksumSize]) // with checksums off, those bytes mean nothing
	return Fingerprint(hex.EncodeToString(sum[:fingerprintSize/2]))
}

// readHead reads from the start of a file; on an error the Scanner is at the fault.
func readHead(scan *binlog.Scanner) (*head, error) {
	format, err := scan.ReadFormat()
	if err != nil {
		scan.SeekTo(min(scan.Offset(), binlog.FirstOffset))
		return nil, err
	}
	h := &head{format: format, fingerprint: FingerprintOf(&format), end: scan.Offset()}
	// Logs from before GTIDs have no Previous_gtids; later faults are not the head's.
	e, err := scan.Peek()
	if !binlog.VersionAtLeast(format.ServerVersion, 5, 7, 6) && (err != nil || e.Kind() != binlog.KindPreviousGTIDs) || errors.Is(err, io.EOF) {
		return h, nil
	}
	if e, err = scan.Next(); err == nil {
		err = format.Verify(e)
	}
	if err == nil && e.Kind() == binlog.KindPreviousGTIDs {
		if h.previous, err = format.ParsePreviousGTIDs(e); err == nil {
			h.end = scan.Offset()
		}
	}
	scan.SeekTo(h.end)
	return h, err
}

func (s *segment) loadHead() (*head, error) {
	if h := s.head.Load(); h != nil {
		return h, nil
	}
	file, err := s.pin()
	if err != nil {
		return nil, err
	}
	defer s.unpin()
	scan := binlog.NewScanner(file, 0, s.end())
	defer scan.Release()
	h, err := readHead(scan)
	if err != nil {
		return nil, s.fault(scan.Offset(), err)
	}
	// A closed file cut short between two transactions would look whole.
	if s.closed() {
		if synced := s.readSyncedMark(h); synced > s.end() {
			return nil, s.fault(s.end(), errShort(synced))
		}
	}
	s.head.Store(h)
	return h, nil
}
