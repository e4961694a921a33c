package logread

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog"
)

// followPoll is how often a follower looks for more of the log.
const followPoll = 50 * time.Millisecond

// stored is a Source over a relay's log, which it reads beside the relay.
type stored struct {
	dir       string
	options   relaylog.Options
	selection *Selection
	// idle, if set, is called before each wait for the log to grow.
	idle func() error

	log     *relaylog.Log
	version logVersion
	reader  *relaylog.Reader
	path    string // of the reader's file
	stretch Stretch
	// skipped are transactions to jump over, by the index where it can.
	skipped     gtid.Set
	done, total int64
	missing     error
}

// OpenLog returns a Source over the log in a relay's data folder, and ties the
// positions in selection to its files. If idle is set the Source does not end
// with the log, but calls idle and waits for more.
func OpenLog(ctx context.Context, dir string, options relaylog.Options, selection *Selection, idle func() error) (Source, error) {
	s := &stored{dir: dir, options: options, selection: selection, idle: idle}
	err := s.open()
	for ; err == nil && len(s.log.Files()) == 0; err = s.open() {
		if idle == nil {
			s.Close()
			return nil, fmt.Errorf("the relay has stored nothing in %s yet", dir)
		}
		if err := s.wait(ctx); err != nil {
			return nil, err
		}
	}
	if err == nil {
		err = s.seek()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *stored) open() (err error) {
	s.Close()
	s.version = s.look()
	if s.log, err = relaylog.OpenReadOnly(s.dir, s.options); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no relay's log: %w", s.dir, err)
	}
	return err
}

// seek opens the reader as near to the start of the selection as the index gets it.
func (s *stored) seek() (err error) {
	files, want := s.log.Files(), s.selection
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = s.log.UniqueName(f)
	}
	first, last, err := want.resolve(names)
	if err != nil {
		return err
	}
	_, executed := s.log.End()
	if s.skipped = want.Exclude; want.Include != nil {
		s.skipped = s.skipped.Union(executed.Subtract(*want.Include))
		if missing := s.log.Purged().Subtract(s.skipped); !missing.IsEmpty() {
			return fmt.Errorf("the relay no longer has %v of --include-gtids", missing)
		}
	}
	switch {
	case want.Start.Offset != 0:
		if s.reader, err = s.log.OpenFile(files[first]); err == nil {
			err = errors.Join(want.checkStart(binlog.Position{File: names[first], Offset: s.reader.Limit()}), s.reader.SeekBoundary(want.Start.Offset))
		}
	case !want.StartTime.IsZero():
		s.reader, err = s.log.OpenByTime(want.StartTime)
	case want.Include != nil:
		s.reader, err = s.log.OpenByGTID(s.skipped)
	default:
		s.reader, err = s.log.OpenOldest()
	}
	if err != nil {
		return err
	}
	first = slices.IndexFunc(files, func(f relaylog.File) bool { return f.Path() == s.reader.File().Path() })
	if want.Start.Offset == 0 && !want.StartTime.IsZero() {
		s.missing = s.beginsLate(files[:first])
	}
	if first > last { // the range is empty
		s.reader.Close()
		if s.reader, err = s.log.OpenFile(files[last]); err != nil {
			return err
		}
		s.reader.SeekTo(s.reader.Limit())
	}
	for _, f := range files[min(first, last) : last+1] {
		s.total += int64(f.Size)
	}
	s.enter()
	return nil
}

// beginsLate fails if the start time lies before the reader's file, and what came
// before that file is gone or cannot be read along with it.
func (s *stored) beginsLate(earlier []relaylog.File) error {
	file, begun := s.reader.File(), s.reader.Format().Description().Timestamp()
	isFirstEver := file.Generation == 1 && strings.HasSuffix(file.Name, ".000001")
	follows := len(earlier) > 0 && (earlier[len(earlier)-1].Generation == file.Generation || s.reader.Generation().Continues)
	if isFirstEver || follows || s.selection.StartTime.Unix() >= int64(begun) {
		return nil
	}
	return fmt.Errorf("the relay's log begins with %s at %s, after --start-datetime, so earlier changes may be missing: start then or later",
		s.log.UniqueName(file), time.Unix(int64(begun), 0).Format(time.DateTime))
}

func (s *stored) Missing() error { return s.missing }

func (s *stored) enter() {
	s.path = filepath.Join(s.dir, s.reader.File().Path())
	s.stretch = Stretch{Scanner: s.reader.Scanner, File: s.log.UniqueName(s.reader.File()), Format: s.reader.Format()}
}

func (s *stored) Next(ctx context.Context) (*Stretch, error) {
	for {
		if !s.skipped.IsEmpty() {
			if err := s.reader.SeekHeld(s.skipped, nil); err != nil {
				return nil, err
			}
		}
		if s.reader.Offset() < s.reader.Limit() {
			return &s.stretch, nil
		}
		var err error
		switch state, _ := s.reader.Refresh(); {
		case state == relaylog.More:
		case s.stretch.File == s.selection.Stop.File && (state == relaylog.FileEnded || s.reader.Offset() >= s.selection.Stop.Offset):
			err = io.EOF
		case state == relaylog.FileEnded:
			err = s.nextFile()
		case s.idle == nil:
			err = io.EOF
		default:
			err = s.follow(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *stored) nextFile() error {
	from := s.reader.File()
	if err := s.reader.NextFile(); err != nil {
		return err
	}
	s.done += int64(from.Size)
	s.enter()
	if g := s.reader.Generation(); g.Number != from.Generation {
		if !g.Continues {
			return fmt.Errorf("%s does not go on from %s, since the relay was made to start over: read each side on its own",
				s.stretch.File, s.log.UniqueName(from))
		}
		s.skipped = s.skipped.Union(g.Repeats)
	}
	return nil
}

// follow waits for the log to change, and opens it again at the same place.
func (s *stored) follow(ctx context.Context) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	file, offset := s.reader.File(), s.reader.Offset()
	err := s.open()
	if err == nil {
		s.reader, err = s.log.OpenFile(file)
	}
	if err != nil {
		return err
	}
	s.reader.SeekTo(offset)
	s.enter()
	return nil
}

// logVersion changes when the index or the file that is being read does.
type logVersion struct {
	index time.Time
	size  int64
}

func (s *stored) look() (v logVersion) {
	if info, err := os.Stat(filepath.Join(s.dir, "relay.index")); err == nil {
		v.index = info.ModTime()
	}
	if s.path != "" {
		if info, err := os.Stat(s.path); err == nil {
			v.size = info.Size()
		}
	}
	return v
}

func (s *stored) wait(ctx context.Context) error {
	if err := s.idle(); err != nil {
		return err
	}
	// Times are coarse, so now and then the log is opened whatever they say.
	for range time.Second / followPoll {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(followPoll):
		}
		if s.look() != s.version {
			break
		}
	}
	return nil
}

func (s *stored) Fault(_ context.Context, err error, at, _ binlog.Offset) error {
	s.reader.SeekTo(at)
	return s.reader.Fault(err)
}

func (s *stored) Progress() (done, total int64) { return s.done + int64(s.reader.Offset()), s.total }

func (s *stored) Close() {
	if s.reader != nil {
		s.reader.Close()
	}
	if s.log != nil {
		s.log.Close()
	}
	s.reader, s.log = nil, nil
}
