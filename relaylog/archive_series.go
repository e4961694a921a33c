package relaylog

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/relaylog/objects"
)

// A series is the folder of one log in the archive. It is named after the log's
// server, but a server that was reset keeps its uuid and uses its file names
// again. A relay that never saw the earlier log can tell only from the files.

// seriesFrom returns another name for a series whose log starts with h.
func seriesFrom(taken string, h *head) string { return taken + "-" + string(h.fingerprint) }

// kinship is what the files of a series show about a generation.
type kinship int

const (
	unknown kinship = iota
	sameLog
	otherLog
)

// settleSeries gives each generation that has nothing in the archive yet a
// series that holds no other log, and if possible one that holds its own.
func (a *archive) settleSeries(ctx context.Context, listed map[string]objects.Info) error {
	v := a.log.view()
	_, admitted := listed[v.manifest.catalogKey()]
	for rest := v.segments; len(rest) > 0; {
		n := sort.Search(len(rest), func(i int) bool { return rest[i].generation > rest[0].generation })
		files, g := rest[:n], v.manifest.generation(rest[0].generation)
		// Without its list, a relay still knows that files leave its disk only for the archive.
		if rest = rest[n:]; admitted && files[0].name != g.FirstFile || slices.ContainsFunc(files, func(s *segment) bool { return s.archived.Load() }) {
			continue
		}
		series, err := a.chooseSeries(g, files, listed)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if series != g.Series {
			a.log.logger.Info("the archive holds several logs of this server, as after RESET BINARY LOGS", zap.Stringer("generation", g.Number), zap.String("series", series))
			if err := a.log.updateManifest(func(m *manifest) { m.Generations[g.Number-1].Series = series }); err != nil {
				return err
			}
		}
	}
	a.settled = len(v.manifest.Generations)
	return nil
}

func (a *archive) chooseSeries(g Generation, files []*segment, listed map[string]objects.Info) (string, error) {
	candidates := map[string][]string{} // the keys in each series
	for key := range listed {
		if series, _, _ := strings.Cut(key, "/"); series == g.Series || strings.HasPrefix(series, g.Source.String()) {
			candidates[series] = append(candidates[series], key)
		}
	}
	present, err := a.kinshipOf(files, candidates[g.Series], listed)
	if err != nil || present == sameLog {
		return g.Series, err
	}
	for _, other := range a.log.view().manifest.Generations {
		delete(candidates, other.Series)
	}
	for _, series := range slices.Sorted(maps.Keys(candidates)) {
		if found, err := a.kinshipOf(files, candidates[series], listed); err != nil || found == sameLog {
			return series, err
		}
	}
	if present == unknown {
		return g.Series, nil
	}
	h, err := files[0].loadHead()
	if err != nil {
		return "", err
	}
	return seriesFrom(g.Series, h), nil
}

// kinshipOf compares a generation's files with the nearest objects of a series.
func (a *archive) kinshipOf(files []*segment, keys []string, listed map[string]objects.Info) (kinship, error) {
	first, last := files[0], files[len(files)-1]
	var before, after *segment
	for _, key := range slices.Sorted(slices.Values(keys)) {
		theirs := &segment{log: a.log, generation: first.generation, name: path.Base(key)}
		theirs.setRemote(key, listed[key])
		if ours := a.log.named(first.generation, theirs.name); len(ours) > 0 {
			return kinshipIn(ours[0], theirs)
		}
		if inOrder(theirs.name, first.name) && (before == nil || inOrder(before.name, theirs.name)) {
			before = theirs
		} else if inOrder(last.name, theirs.name) && (after == nil || inOrder(theirs.name, after.name)) {
			after = theirs
		}
	}
	if after != nil {
		if found, err := kinshipIn(last, after); err != nil || found == otherLog || before == nil {
			return found, err
		}
	}
	if before == nil {
		return unknown, nil
	}
	return kinshipIn(before, first)
}

// kinshipIn compares a file with one whose name is the same or later. Damage shows nothing.
func kinshipIn(earlier, later *segment) (kinship, error) {
	g, err := earlier.loadHead()
	var h *head
	if err == nil {
		h, err = later.loadHead()
	}
	adjacent := earlier.remote.Load() && nameAfter(earlier.name, 1) == later.name
	var ending Ending
	if err == nil && adjacent {
		ending, err = earlier.ending()
	}
	switch {
	case isDamage(err):
		return unknown, nil
	case err != nil:
		return unknown, err
	case earlier.name == later.name:
		return proven(g.fingerprint == h.fingerprint && g.previous.Equal(h.previous)), nil
	case adjacent:
		return proven(ending.mayLeadTo(later.name, &h.format, h.previous)), nil
	case g.created() > h.created() || !h.previous.Contains(g.previous):
		return otherLog, nil
	}
	return unknown, nil
}

func proven(same bool) kinship {
	if same {
		return sameLog
	}
	return otherLog
}
