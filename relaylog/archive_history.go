package relaylog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/relaylog/objects"
)

// key is where the archive keeps a closed file. Each key can have only one
// content, whichever relay uploads it, so relays share a prefix without locks.
func (m *manifest) key(generation GenerationNumber, name string) string {
	g := m.generation(generation)
	if name == g.LastFile && int(generation) < len(m.Generations) {
		// Another relay may have got more of it before the primary changed.
		return fmt.Sprintf("%s/first-%d-bytes/%s", g.Series, g.LastSize, name)
	}
	return g.Series + "/" + name
}

func (s *segment) key() string {
	if s.knownKey != "" {
		return s.knownKey
	}
	return s.log.view().manifest.key(s.generation, s.name)
}

func seekKey(key string) string { return seekDir + "/" + key + ".idx" }

// unlessUnlisted replaces a verdict on what lies before the log's first file,
// for as long as the archive may yet turn out to hold more.
func (l *Log) unlessUnlisted(verdict error) error {
	a, segments := l.archive, l.view().segments
	if a == nil || a.known.Load() || len(segments) == 0 || segments[0].generation == 1 && strings.HasSuffix(segments[0].name, ".000001") {
		return verdict
	}
	return &SourceError{fmt.Errorf("%w: it has not been listed yet, and may hold files from before %s", ErrArchiveAway, segments[0].name)}
}

func (a *archive) newRemote(m *manifest, generation GenerationNumber, name string, info objects.Info) *segment {
	s := &segment{log: a.log, generation: generation, name: name}
	s.setRemote(m.key(generation, name), info)
	return s
}

func (s *segment) setRemote(key string, info objects.Info) {
	s.knownKey, s.modified = key, info.Modified
	s.size.Store(info.Size)
	s.archived.Store(true)
	s.remote.Store(true)
}

// chain links earlier segments to the ones that follow them.
func chain(earlier, later []*segment) []*segment {
	all := slices.Concat(earlier, later)
	for i, s := range earlier {
		s.next.Store(all[i+1])
	}
	return all
}

// expire applies the archive's retention, to files that only it holds and that
// no reader of this relay needs. The newest stays, for a relay to start from.
func (a *archive) expire(ctx context.Context) error {
	if a.Retention == 0 {
		return nil
	}
	segments, n := a.log.view().segments, 0
	for n+1 < len(segments) && segments[n].remote.Load() && segments[n+1].archived.Load() && time.Since(segments[n].modified) > a.Retention && segments[n].retire(false) {
		n++
	}
	if n == 0 {
		return nil
	}
	if err := a.replaceHistory(n, nil); err != nil {
		return err
	}
	for _, s := range segments[:n] {
		// The file goes last: until then a listing finds it, and it expires again.
		for _, key := range []string{seekKey(s.key()), objects.SumsKey(s.key()), s.key()} {
			if err := a.Store.Remove(ctx, key); err != nil {
				return err
			}
		}
		a.log.logger.Info("removed from the archive", zap.String("key", s.key()))
	}
	return nil
}

// reconcile brings the log in line with a fresh listing: it forgets files that
// are gone, and adds older ones that it did not know of.
func (a *archive) reconcile(ctx context.Context, listed map[string]objects.Info) error {
	v, gone := a.log.view(), 0
	for i, s := range v.segments {
		if info, there := listed[s.key()]; there && (info.Size == s.size.Load() || s.remote.Load()) {
			continue
		}
		if s.remote.Load() {
			gone = i + 1
		} else {
			s.archived.Store(false)
		}
	}
	if gone > 0 {
		// Readers will be refused for good, so one listing is not enough.
		key := v.segments[gone-1].key()
		if _, err := a.Store.Checksum(ctx, key); !errors.Is(err, objects.ErrNotFound) {
			return cmp.Or(err, fmt.Errorf("%v holds %s but does not list it", a.Store, key))
		}
		a.log.logger.Warn("a file has left the archive; the log now starts after it", zap.String("key", key))
		return a.replaceHistory(gone, nil)
	}
	history := a.historyBefore(v.manifest, v.segments[0], listed)
	if err := a.checkLink(v, history); err != nil {
		return err
	}
	if len(history) > 0 {
		last := history[len(history)-1]
		if foreign, err := madeAfter(last, v.segments[0]); errors.Is(err, ErrArchiveAway) {
			return err
		} else if foreign {
			a.log.logger.Warn("an object is another log's file, and is not served", zap.String("key", last.key()))
			history = nil
		}
	}
	return a.replaceHistory(0, history)
}

// madeAfter reports whether a file is of a later log than the one that its name
// precedes. A server that was reset fills the keys that retention has freed.
func madeAfter(earlier, s *segment) (bool, error) {
	if earlier.generation != s.generation {
		return false, nil
	}
	ending, err := earlier.ending()
	if err != nil {
		return false, err
	}
	h, err := s.loadHead()
	// Neither sign is proof alone: clocks step back, and mysqld can leave GTIDs out.
	return err == nil && ending.created > h.created() && !ending.mayLeadTo(s.name, &h.format, h.previous), err
}

// historyBefore returns the unbroken run of listed files that leads up to s.
func (a *archive) historyBefore(m *manifest, s *segment, listed map[string]objects.Info) (history []*segment) {
	for generation, name := s.generation, s.name; ; {
		if generation > 1 && name == m.generation(generation).FirstFile {
			generation--
			name = m.generation(generation).LastFile
		} else {
			name = m.generation(generation).nameBefore(name)
		}
		info, ok := listed[m.key(generation, name)]
		if !ok {
			slices.Reverse(history)
			return history
		}
		history = append(history, a.newRemote(m, generation, name, info))
	}
}

// checkLink looks closely at history from before the relay's own first file,
// where only the names suggest that it is the same log.
func (a *archive) checkLink(v *view, history []*segment) error {
	all, first := chain(history, v.segments[:1]), v.manifest.Generations[0].FirstFile
	i := slices.IndexFunc(all, func(s *segment) bool { return s.generation == 1 && s.name == first })
	if i <= 0 {
		return nil
	}
	ending, err := all[i-1].ending()
	if err != nil {
		return err
	}
	h, err := all[i].loadHead()
	if err != nil {
		return err
	}
	if !ending.mayLeadTo(first, &h.format, h.previous) {
		return fmt.Errorf("%v/%s is another log's file, which %s does not follow: %w", a.Store, all[i-1].key(), first, errSharedPrefix)
	}
	return a.log.updateManifest(func(m *manifest) { m.Generations[0].FirstFile = all[0].name })
}

// replaceHistory drops the oldest files from the log, and puts others before the rest.
func (a *archive) replaceHistory(drop int, history []*segment) error {
	l := a.log
	// Read now, so that gtid_purged never waits for the store.
	_, unread := chain(history, l.view().segments[drop:drop+1])[0].keepPrevious()
	if errors.Is(unread, ErrArchiveAway) && drop == 0 {
		return unread
	}
	// Only this goroutine changes the start of a log that has an archive.
	l.listing.Lock()
	l.publish(func(v *view) {
		l.byName.remove(v.segments[:drop]...)
		l.byName.add(history...)
		v.segments = chain(history, v.segments[drop:])
	})
	l.listing.Unlock()
	return a.saveList(l.view().segments, nil)
}
