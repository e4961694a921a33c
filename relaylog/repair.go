package relaylog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// Fetch asks a source for a whole file, and calls each with its events in order.
type Fetch func(ctx context.Context, name string, fingerprint Fingerprint, each func(binlog.Event) error) error

// repair replaces the file with the source's, if that is the same file: it has
// the same fingerprint, the same bytes up to the damage, and the same checkpoints.
func (s *segment) repair(ctx context.Context, fault error, x *seekindex.Builder, fetch Fetch) (*seekindex.Builder, error) {
	if errors.Is(fault, errSeekIndex) {
		return x, s.saveSeekIndex(x)
	}
	damage, known := errors.AsType[*DamageError](fault)
	if !known {
		damage = &DamageError{}
	}
	stored := s.readAnySeekIndex()
	if h, err := s.loadHead(); err == nil {
		stored = s.readSeekIndex(h)
		stored.Fingerprint = h.fingerprint
	}
	if stored.Fingerprint == "" {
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
		x, err = s.copyFile(ctx, w, stored, sound, fetch)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.size.Store(int64(x.Whole().Offset))
	s.head.Store(nil)
	return x, nil
}

var errOtherFile = errors.New("the source's file of that name is a different one")

func (s *segment) copyFile(ctx context.Context, w io.Writer, stored seekindex.Index, sound io.Reader, fetch Fetch) (*seekindex.Builder, error) {
	out := bufio.NewWriterSize(w, writeBufferSize)
	_, _ = out.WriteString(binlog.Magic) // Flush reports it
	var x *seekindex.Builder
	var format binlog.Format
	var old []byte
	size := s.sealed().Size
	err := fetch(ctx, s.name, stored.Fingerprint, func(e binlog.Event) error {
		if x != nil && x.Offset() == size {
			return nil // the source's file went on after the relay had turned to another primary
		}
		if x == nil {
			var err error
			if format, err = binlog.ParseFormat(e); err != nil {
				return err
			}
			if FingerprintOf(&format) != stored.Fingerprint {
				return errOtherFile
			}
			x = seekindex.NewBuilder(&format, nil)
		}
		// Without checksums the damage may lie before the place where it showed.
		if format.Checksum {
			old = slices.Grow(old[:0], len(e))[:len(e)]
			if n, _ := io.ReadFull(sound, old); string(old[:n]) != string(e[:n]) {
				return errOtherFile
			}
		}
		if err := x.Add(e); err != nil {
			return err
		}
		_, err := out.Write(e)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case x == nil || x.Inside() || x.Whole().Offset < stored.Synced:
		return nil, errors.New("the source's file is shorter than what was stored")
	case size > 0 && x.Offset() != size, !slices.EqualFunc(stored.Checkpoints, x.All()[:min(len(x.All()), len(stored.Checkpoints))], seekindex.Checkpoint.Equal):
		return nil, errOtherFile
	}
	return x, out.Flush()
}
