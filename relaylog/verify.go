package relaylog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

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

// verify returns the file's builder if its events are sound.
func (s *segment) verify(progress func(binlog.Offset) error) (*seekindex.Builder, error) {
	file, h, err := s.pinWithHead()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stored := s.readSeekIndex(h)
	if !s.closed() && s.log.damage != nil {
		return nil, s.log.damage
	}
	x, err := s.scanClosed(h, nil, progress)
	if err != nil {
		return nil, err
	}
	for i, actual := range x.Checkpoints()[:min(len(x.Checkpoints()), len(stored.Checkpoints))] {
		if !actual.Equal(stored.Checkpoints[i]) {
			return x, s.fault(actual.Offset, errSeekIndex)
		}
	}
	return x, nil
}

// succession checks that no file is missing between two that are listed.
type succession struct {
	generation GenerationNumber // of the last file; 0 if it was not sound
	next       string           // the name in its Rotate
	executed   gtid.Set
}

func (c *succession) step(s *segment, x *seekindex.Builder) error {
	last := *c
	*c = succession{}
	previous, err := s.previousGTIDs()
	if err == nil && x != nil {
		*c = succession{s.generation, x.Announced(), previous.Union(x.Whole().GTIDs)}
	}
	if err != nil || last.generation != s.generation {
		return err
	}
	if last.next != "" && last.next != s.name {
		return fmt.Errorf("%s, offset 0: the file before it goes on in %s, which %s does not list", s.path(), last.next, indexName)
	}
	v := s.log.view()
	known := last.executed.Union(v.manifest.Unlogged).Union(v.implied(s))
	if missing := previous.Subtract(known); !missing.IsEmpty() {
		return fmt.Errorf("%s, offset 0: %v are missing before it", s.path(), missing)
	}
	return nil
}
