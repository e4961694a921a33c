package relaylog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
)

// Fetch asks a source for a whole file, and calls each with its events in order.
type Fetch func(ctx context.Context, name string, fingerprint Fingerprint, each func(binlog.Event) error) error

// Verification says how to verify a log.
type Verification struct {
	// Progress, if set, is called about once a megabyte.
	Progress func(done, total int64)
	// Report is called for each file, with what is wrong with it, if anything.
	Report func(f File, fault error, repaired bool)
	// Repair, if set, is where damaged files are fetched from. It takes the
	// folder's lock, so the relay must be stopped.
	Repair Fetch
}

var errSeekIndex = errors.New("its seek index does not match it")

// Verify checks every event on the local disk, that each file follows the one before, and
// the seek indexes. Without Repair it may run beside a relay. Faults go to
// Report; the error is for what kept Verify from looking.
func Verify(ctx context.Context, dir string, options Options, how Verification) error {
	options.Archive = nil
	if how.Repair != nil {
		owner := newLog(dir, options)
		err := owner.acquire()
		defer owner.Close()
		if err != nil {
			return err
		}
	}
	l, err := inspect(dir, options)
	if err != nil {
		return err
	}
	var done, total int64
	for _, f := range l.Files() {
		total += int64(f.Size)
	}
	progress := func(offset binlog.Offset) error {
		if how.Progress != nil {
			how.Progress(done+int64(offset), total)
		}
		return ctx.Err()
	}
	var chain succession
	for _, s := range l.view().segments {
		file := s.describe()
		x, fault := s.verify(progress)
		if err := ctx.Err(); err != nil {
			return err
		}
		repaired := false
		if fault != nil && how.Repair != nil {
			if x, err = s.repair(ctx, fault, x, how.Repair); err != nil {
				fault = fmt.Errorf("%w; the repair failed: %w", fault, err)
			}
			repaired = err == nil
		} else if fault != nil && s.purgedMeanwhile() {
			chain = succession{}
			continue
		}
		if err := chain.step(s, x); err != nil && (fault == nil || repaired) {
			fault, repaired = err, false
		}
		how.Report(file, fault, repaired)
		done += int64(file.Size)
	}
	return nil
}

func (s *segment) purgedMeanwhile() bool {
	listed, err := s.log.loadIndex(s.log.view().manifest)
	return err == nil && !slices.ContainsFunc(listed, func(t *segment) bool { return t.path() == s.path() })
}

// verify returns the file's indexer if its events are sound.
func (s *segment) verify(progress func(binlog.Offset) error) (*indexer, error) {
	h, err := s.loadHead()
	if err != nil {
		return nil, err
	}
	stored := s.readSeekIndex(h)
	if !s.closed() && s.log.damage != nil {
		return nil, s.log.damage
	}
	x, err := s.scanClosed(h, nil, progress)
	if err != nil {
		return nil, err
	}
	for i, actual := range x.checkpoints[:min(len(x.checkpoints), len(stored.checkpoints))] {
		if !actual.equal(stored.checkpoints[i]) {
			return x, s.fault(actual.offset, errSeekIndex)
		}
	}
	return x, nil
}

// succession checks that no file is missing between two that are listed.
type succession struct {
	generation GenerationNumber // of the last file; 0 if it was not sound
	Ending
}

func (c *succession) step(s *segment, x *indexer) error {
	last := *c
	*c = succession{}
	previous, err := s.previousGTIDs()
	if err == nil && x != nil {
		if c.Ending, err = s.endingAt(x.whole); err == nil {
			c.generation = s.generation
		}
	}
	if err != nil || last.generation != s.generation {
		return err
	}
	if last.Next != "" && last.Next != s.name {
		return fmt.Errorf("%s, offset 0: the file before it goes on in %s, which %s does not list", s.path(), last.Next, indexName)
	}
	m := s.log.view().manifest
	known := last.executed.Union(m.Unlogged).Union(m.generation(s.generation).implied(s.name))
	if missing := previous.Subtract(known); !missing.IsEmpty() {
		return fmt.Errorf("%s, offset 0: %v are missing before it", s.path(), missing)
	}
	return nil
}

// repair replaces the file with the source's, if that is the same file: it has
// the same fingerprint, the same bytes up to the damage, and the same checkpoints.
func (s *segment) repair(ctx context.Context, fault error, x *indexer, fetch Fetch) (*indexer, error) {
	if errors.Is(fault, errSeekIndex) {
		return x, s.saveSeekIndex(s.head.Load(), &indexer{checkpoints: x.checkpoints, whole: s.lastToRecord(x)})
	}
	damage, known := errors.AsType[*DamageError](fault)
	if !known {
		damage = &DamageError{}
	}
	stored := s.readSeekIndex(s.head.Load())
	if h := s.head.Load(); h != nil {
		stored.fingerprint = h.fingerprint
	}
	if stored.fingerprint == "" {
		return nil, errors.New("neither its start nor its seek index is left to recognise it by: copy it from the primary by hand")
	}
	sound := io.MultiReader()
	if old, err := s.pin(); err == nil {
		defer old.Close()
		sound = bufio.NewReader(io.NewSectionReader(old, int64(binlog.FirstOffset), int64(max(0, damage.Offset-binlog.FirstOffset))))
	}
	if err := s.log.fs.MakeDir(s.log.path(s.generation.String())); err != nil {
		return nil, err
	}
	err := vfs.ReplaceWith(s.log.fs, s.log.path(s.path()), func(w io.Writer) (err error) {
		x, err = copyFile(ctx, w, s.name, stored, sound, fetch)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.size.Store(int64(x.whole.offset))
	s.head.Store(nil)
	return x, nil
}

// lastToRecord leaves the newest file's end out of its seek file, since more will follow.
func (s *segment) lastToRecord(x *indexer) checkpoint {
	if n := len(x.checkpoints); !s.closed() && n > 0 {
		return x.checkpoints[n-1]
	}
	return x.whole
}

var errOtherFile = errors.New("the source's file of that name is a different one")

func copyFile(ctx context.Context, w io.Writer, name string, stored seekIndex, sound io.Reader, fetch Fetch) (*indexer, error) {
	out := bufio.NewWriterSize(w, writeBufferSize)
	_, _ = out.WriteString(binlog.Magic) // Flush reports it
	var x *indexer
	var old []byte
	err := fetch(ctx, name, stored.fingerprint, func(e binlog.Event) error {
		if x == nil {
			format, err := binlog.ParseFormat(e)
			if err != nil {
				return err
			}
			if FingerprintOf(&format) != stored.fingerprint {
				return errOtherFile
			}
			x = newIndexer(&format, nil)
		}
		// Without checksums the damage may lie before the place where it showed.
		if x.format.Checksum {
			old = slices.Grow(old[:0], len(e))[:len(e)]
			if n, _ := io.ReadFull(sound, old); string(old[:n]) != string(e[:n]) {
				return errOtherFile
			}
		}
		if err := x.add(e); err != nil {
			return err
		}
		_, err := out.Write(e)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case x == nil || x.tracker.Inside() || x.whole.offset < stored.synced:
		return nil, errors.New("the source's file is shorter than what was stored")
	case !slices.EqualFunc(stored.checkpoints, x.all()[:min(len(x.all()), len(stored.checkpoints))], checkpoint.equal):
		return nil, errOtherFile
	}
	return x, out.Flush()
}
