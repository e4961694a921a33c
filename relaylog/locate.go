package relaylog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Coordinate is a position as a reader gives it.
type Coordinate struct {
	binlog.Position // the name may be qualified
	// Wraps is set if the offset came in 32 bits, and may have lost higher ones.
	Wraps bool
	// Anywhere takes any offset within the file, for a reader whose byte count
	// follows a filtered stream rather than the file's events.
	Anywhere bool
	// Fingerprint, if set, admits only the file that has it.
	Fingerprint Fingerprint
}

// Answer is what the log's source says of a coordinate that the log does not have.
type Answer int

// A source that is not followed just now, or cannot be asked, gives NoAnswer.
const (
	NoAnswer Answer = iota
	Yes
	No
)

// OpenFile returns a Reader at the start of a file that Files has listed.
func (l *Log) OpenFile(f File) (*Reader, error) {
	if f.segment != nil && f.segment.log == l { // an earlier opening of the folder saw less of it
		return openReader(f.segment)
	}
	return l.OpenAt(Coordinate{Position: binlog.Position{File: f.QualifiedName(), Offset: binlog.FirstOffset}})
}

// OpenAt returns a Reader at the coordinate. If that could mean several places
// it fails with *AmbiguousError: only places where it provably cannot be are
// ruled out.
func (l *Log) OpenAt(c Coordinate) (*Reader, error) {
	v := l.view()
	generation, name := GenerationNumber(0), c.File
	if len(l.named(0, name)) == 0 {
		generation, name = cutGeneration(c.File, "-")
	}
	var (
		found   *Reader
		choices []string
		refusal error
	)
	for _, s := range slices.Backward(l.named(generation, name)) {
		if found != nil && c.Fingerprint != "" {
			break // an older file may be in the archive, and need not be asked for
		}
		for offset := c.Offset; offset == c.Offset || c.Wraps && offset <= s.end(); offset += 1 << 32 {
			r, err := s.openAt(c, offset)
			if err == nil && found == nil {
				found = r
			} else if err == nil {
				r.Close()
			}
			if _, passing := errors.AsType[*SourceError](err); passing && !isDamage(err) {
				if found != nil {
					found.Close()
				}
				return nil, err
			}
			// The last file of an old generation may have gone on without the relay.
			unfinished := errors.Is(err, ErrPastEnd) && s.next.Load().generation != s.generation
			if ruledOut := errors.Is(err, ErrUnknownFile) || errors.Is(err, ErrInsideEvent) || errors.Is(err, ErrPastEnd) && !unfinished; !ruledOut {
				choices = append(choices, fmt.Sprintf("%s:%d", s.describe().QualifiedName(), offset))
				refusal = err
			} else if refusal == nil || errors.Is(refusal, ErrUnknownFile) {
				refusal = err
			}
		}
	}
	if generation == 0 && c.Fingerprint == "" && len(choices) > 0 {
		choices = append(choices, l.forgotten(v, name)...)
	}
	if len(choices) > 1 {
		if found != nil {
			found.Close()
		}
		slices.Sort(choices)
		return nil, &AmbiguousError{choices}
	}
	if found != nil {
		return found, nil
	}
	if refusal = cmp.Or(refusal, v.notStored(generation, name)); errors.Is(refusal, ErrUnknownFile) && len(l.named(generation, name)) == 0 {
		refusal = l.unlessUnlisted(refusal)
	}
	return nil, refusal
}

func (s *segment) openAt(c Coordinate, offset binlog.Offset) (*Reader, error) {
	if s.remote.Load() && offset > s.end() && c.Fingerprint == "" {
		return nil, ErrPastEnd // without asking the store
	}
	r, err := openReader(s)
	if err != nil {
		return nil, err
	}
	switch {
	case c.Fingerprint != "" && c.Fingerprint != r.Fingerprint():
		err = ErrUnknownFile
	case c.Anywhere && offset <= r.Limit():
		r.SeekTo(offset)
	default:
		err = r.seekEvent(offset)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (v *view) notStored(generation GenerationNumber, name string) error {
	if s := v.newest(); s == nil || inOrder(s.name, name) && (generation == 0 || generation == s.generation) {
		return ErrNotYet
	}
	return ErrUnknownFile
}
