package relaylog

import (
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/objects"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// segment is one stored file, shared by all its readers.
type segment struct {
	log        *Log
	generation GenerationNumber
	name       string

	size     atomic.Int64                           // readable bytes; final once next is set
	next     atomic.Pointer[segment]                // nil for the newest
	modified time.Time                              // final once next is set
	head     atomic.Pointer[head]                   // read when first needed
	previous atomic.Pointer[gtid.Set]               // see keepPrevious
	stored   atomic.Pointer[[]seekindex.Checkpoint] // of its seek file, kept while it has readers
	unsealed atomic.Pointer[[]seekindex.Checkpoint] // all of them, from its closing until it is sealed
	seal     atomic.Pointer[seekindex.Seal]         // nil while it is open, or if that is lost
	removed  atomic.Bool

	archived atomic.Bool // the archive is known to hold it
	remote   atomic.Bool // only the archive holds it
	knownKey string      // set from the start for a file that is known only from the archive
	// newestEvent is the highest timestamp in an archived file, or 0 if not known.
	newestEvent atomic.Uint32

	mu        sync.Mutex // guards the three below
	readers   int
	file      vfs.File // the local copy, shared
	fileUsers int

	indexing sync.Mutex // so that a lost seek index is rebuilt once
}

func (s *segment) describe() File {
	f := File{Generation: s.generation, Name: s.name, Remote: s.remote.Load(), segment: s}
	if s.closed() {
		f.Modified = s.modified
	}
	f.Size = s.end()
	return f
}

func (s *segment) path() string { return File{Generation: s.generation, Name: s.name}.Path() }

func (s *segment) closed() bool { return s.next.Load() != nil }

func (s *segment) end() binlog.Offset { return binlog.Offset(s.size.Load()) }

// pin keeps the file from being purged until its result is closed.
func (s *segment) pin() (*pinned, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed.Load() {
		return nil, ErrUnknownFile
	}
	p := &pinned{segment: s}
	remote := s.remote.Load()
	if !remote && s.fileUsers == 0 {
		file, err := s.log.fs.Open(s.log.path(s.path()))
		// The relay beside which a log is read may have left the file to the archive since.
		remote = errors.Is(err, fs.ErrNotExist) && s.log.archive != nil && (s.archived.Load() || s.log.readOnly && s.closed())
		if err != nil && !remote {
			return nil, s.fault(0, &SourceError{err})
		}
		s.file = file
	}
	if remote {
		p.object = objects.NewReader(s.log.archive.reading, s.log.archive.Store, s.key(), s.size.Load())
		p.bytes = p.object
	} else {
		s.fileUsers++
		p.bytes = s.file
	}
	s.readers++
	return p, nil
}

// retire bars the file to new readers. It fails if there are some, unless forced.
func (s *segment) retire(force bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers > 0 && !force {
		return false
	}
	s.removed.Store(true)
	return true
}

// leaveToArchive sends new readers to the archive. It fails if the local copy
// has readers, unless forced; they then finish on the file that they have open.
func (s *segment) leaveToArchive(force bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.archived.Load() || s.readers > 0 && !force {
		return false
	}
	s.remote.Store(true)
	return true
}

// pinned reads a segment, and marks its errors as not being the bytes' fault.
type pinned struct {
	segment *segment
	bytes   io.ReaderAt
	object  *objects.Reader // if the bytes come from the archive
}

func (p *pinned) ReadAt(b []byte, offset int64) (int, error) {
	if v := p.segment.log.view(); v.newest() == p.segment && v.recent.readAt(b, binlog.Offset(offset)) {
		return len(b), nil
	}
	n, err := p.bytes.ReadAt(b, offset)
	switch {
	case err == nil && p.object != nil:
		p.segment.log.archive.reads.Add(1)
		return n, nil
	case err == nil:
		return n, nil
	case p.object != nil:
		return n, p.segment.log.archive.readFault(err)
	case errors.Is(err, io.EOF) && offset+int64(len(b)) <= p.segment.size.Load():
		return n, io.EOF
	case errors.Is(err, io.EOF):
		err = errCutBack
	}
	return n, &SourceError{err}
}

func (p *pinned) Close() {
	if p.object != nil {
		p.object.Close()
	}
	s := p.segment
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers--; s.readers == 0 {
		s.dropLargeHead()
	}
	if p.object == nil {
		if s.fileUsers--; s.fileUsers == 0 {
			_ = s.file.Close() // only read
			s.stored.Store(nil)
		}
	}
}
