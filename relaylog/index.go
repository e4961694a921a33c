package relaylog

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
)

const indexName = "relay.index"

// loadIndex lists the stored files. Those missing at the start were being
// purged, by the relay or by hand, and are left out.
func (l *Log) loadIndex(m *manifest) ([]*segment, error) {
	data, err := vfs.ReadFile(l.fs, l.path(indexName))
	if err != nil {
		return nil, fmt.Errorf("%w; write it again with one line for each stored file, oldest first, such as gen1/binlog.000001", err)
	}
	var segments []*segment
	lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range lines {
		generation, name := cutGeneration(line, "/")
		if generation == 0 || int(generation) > len(m.Generations) || checkName(name) != nil {
			return nil, fmt.Errorf("%s, line %d: %q is not a file of this log; a line reads like gen1/binlog.000001", l.path(indexName), i+1, line)
		}
		s := &segment{log: l, generation: generation, name: name}
		info, err := l.fs.Stat(l.path(line))
		if missing := errors.Is(err, fs.ErrNotExist); missing && len(segments) == 0 && i < len(lines)-1 {
			continue
		} else if err != nil && !missing { // a later one is reported by whoever reads it
			return nil, err
		}
		s.size.Store(info.Size)
		s.modified = info.Modified
		if len(segments) > 0 {
			segments[len(segments)-1].next.Store(s)
		}
		segments = append(segments, s)
	}
	return segments, nil
}

func (l *Log) saveIndex(segments []*segment) error {
	var data []byte
	for _, s := range slices.Concat(l.retired, local(segments)) {
		data = append(append(data, s.path()...), '\n')
	}
	return vfs.Replace(l.fs, l.path(indexName), data)
}

// checkName refuses a name from upstream that is not a plain file name.
func checkName(name string) error {
	if name == "" || len(name) > 200 || name[0] == '.' || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r < ' ' }) {
		return fmt.Errorf("%.220q cannot be the name of a binlog file", name)
	}
	return nil
}

// cutGeneration splits "gen2", the separator and a name. Without such a prefix
// the generation is 0.
func cutGeneration(text, separator string) (GenerationNumber, string) {
	prefix, name, _ := strings.Cut(text, separator)
	n, err := strconv.Atoi(strings.TrimPrefix(prefix, "gen"))
	if err != nil || n < 1 || GenerationNumber(n).String() != prefix {
		return 0, text
	}
	return GenerationNumber(n), name
}

// SourceName returns a name that may be qualified as the source knows it.
func SourceName(name string) string {
	_, name = cutGeneration(name, "-")
	return name
}

// inOrder reports whether both names belong to one series, such as
// binlog.000007, and a does not come after b.
func inOrder(a, b string) bool {
	i, j := strings.LastIndexByte(a, '.')+1, strings.LastIndexByte(b, '.')+1
	m, errA := strconv.ParseUint(a[i:], 10, 64)
	n, errB := strconv.ParseUint(b[j:], 10, 64)
	return errA == nil && errB == nil && a[:i] == b[:j] && m <= n
}

// File describes one stored file.
type File struct {
	Generation GenerationNumber
	Name       string
	Size       binlog.Offset // of its whole transactions
	Modified   time.Time     // when it was closed; zero for the newest
	Remote     bool          // only the archive holds it

	segment *segment // spares a search by name
}

// Path is the file's place in the data folder.
func (f File) Path() string { return f.Generation.String() + "/" + f.Name }

// QualifiedName tells the file from those of other generations. It is accepted
// wherever a name is.
func (f File) QualifiedName() string { return f.Generation.String() + "-" + f.Name }
