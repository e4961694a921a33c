package replay

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"github.com/mysql-relay/relay/internal/vfs"
)

const (
	// spoolMemory is how much a spool holds before it turns to a file.
	spoolMemory = 256 << 10
	lengthSize  = 8
)

// spool holds a script until all of it is known to be exact. A reversed spool
// gives its pieces back last first, for which each is followed by its length.
type spool struct {
	reversed bool
	file     *os.File
	stored   int64  // bytes in file
	tail     []byte // the bytes after those
	dropped  []span
	err      error
}

// span is a run of whole pieces.
type span struct{ start, end int64 }

func (s *spool) size() int64 { return s.stored + int64(len(s.tail)) }

// add appends one piece, made of parts.
func (s *spool) add(parts ...[]byte) {
	length := 0
	for _, part := range parts {
		s.tail, length = append(s.tail, part...), length+len(part)
	}
	if s.reversed {
		s.tail = binary.LittleEndian.AppendUint64(s.tail, uint64(length))
	}
	if len(s.tail) >= spoolMemory {
		s.store()
	}
}

func (s *spool) store() {
	if s.file == nil && s.err == nil {
		s.file, s.err = vfs.TempFile()
	}
	if s.err == nil {
		if _, err := s.file.WriteAt(s.tail, s.stored); err != nil {
			s.err = fmt.Errorf("the script is gathered in a temporary file: %w; set TMPDIR to a folder with room", err)
		}
	}
	s.stored, s.tail = s.size(), s.tail[:0]
}

// truncate takes back the pieces added since the spool had the given size.
func (s *spool) truncate(size int64) {
	s.stored = min(s.stored, size)
	s.tail = s.tail[:size-s.stored]
}

// drop leaves out pieces that others have followed.
func (s *spool) drop(pieces span) {
	if pieces.start < pieces.end { // an empty one has no place in the order
		s.dropped = append(s.dropped, pieces)
	}
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}

// readAt reads a spool that is wholly in memory or wholly in its file.
func (s *spool) readAt(p []byte, offset int64) error {
	if s.file != nil {
		_, err := s.file.ReadAt(p, offset)
		return err
	}
	copy(p, s.tail[offset:])
	return nil
}

// seal ends the adding.
func (s *spool) seal() error {
	if s.file != nil {
		s.store()
	}
	return s.err
}

// write prints what is kept of a sealed spool.
func (s *spool) write(out *bufio.Writer) error {
	slices.SortFunc(s.dropped, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	kept := []span{{0, s.size()}}
	for _, gap := range s.dropped {
		kept[len(kept)-1].end = gap.start
		kept = append(kept, span{gap.end, s.size()})
	}
	write, window := s.writeForward, make([]byte, spoolMemory)
	if s.reversed {
		write = s.writeBackward
		slices.Reverse(kept)
	}
	for _, part := range kept {
		if err := write(out, part, window); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) writeForward(out *bufio.Writer, part span, window []byte) error {
	for ; part.start < part.end; part.start += int64(len(window)) {
		window = window[:min(int64(len(window)), part.end-part.start)]
		if err := s.readAt(window, part.start); err != nil {
			return err
		}
		if _, err := out.Write(window); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) writeBackward(out *bufio.Writer, part span, window []byte) error {
	for part.end > part.start {
		rest := window[:min(int64(len(window)), part.end-part.start)]
		if err := s.readAt(rest, part.end-int64(len(rest))); err != nil {
			return err
		}
		for len(rest) >= lengthSize {
			end := len(rest) - lengthSize
			length := int64(binary.LittleEndian.Uint64(rest[end:]))
			part.end -= length + lengthSize
			if length > int64(end) { // it starts before the window
				if err := s.writeForward(out, span{part.end, part.end + length}, window); err != nil {
					return err
				}
				break
			}
			if _, err := out.Write(rest[end-int(length) : end]); err != nil {
				return err
			}
			rest = rest[:end-int(length)]
		}
	}
	return nil
}
