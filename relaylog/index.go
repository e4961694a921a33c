package relaylog

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/mysql-relay/relay/internal/vfs"
)

const indexName = "relay.index"

// loadIndex returns the files that relay.index lists.
func (l *Log) loadIndex(m *manifest) ([]*segment, error) {
	data, err := vfs.ReadFile(l.fs, l.path(indexName))
	if err != nil {
		return nil, fmt.Errorf("%w; write it again with one line for each stored file, oldest first, such as gen1/binlog.000001", err)
	}
	return l.parseIndex(m, string(data))
}

// parseIndex leaves out the files that are missing at the start: they were being
// purged, by the relay or by hand. A power failure can end the text in zeros or
// in half a line.
func (l *Log) parseIndex(m *manifest, text string) (segments []*segment, _ error) {
	text, _, _ = strings.Cut(text, "\x00")
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range lines {
		last := i == len(lines)-1
		generation, name := cutGeneration(line, "/")
		if generation == 0 || int(generation) > len(m.Generations) || checkName(name) != nil {
			if last && i > 0 && strings.HasPrefix(lines[i-1], line) && strings.HasSuffix(text, line) {
				break
			}
			return nil, fmt.Errorf("%s, line %d: %q is not a file of this log; a line reads like gen1/binlog.000001", l.path(indexName), i+1, line)
		}
		s := &segment{log: l, generation: generation, name: name}
		info, err := l.fs.Stat(l.path(line))
		if missing := errors.Is(err, fs.ErrNotExist); missing && len(segments) == 0 && !last {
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

func appendIndex(b []byte, segments ...*segment) []byte {
	for _, s := range segments {
		b = append(append(b, s.path()...), '\n')
	}
	return b
}

// saveIndex writes relay.index anew. The caller holds listing.
func (l *Log) saveIndex(segments []*segment) error {
	return l.index.Replace(appendIndex(appendIndex(nil, l.retired...), local(segments)...))
}
