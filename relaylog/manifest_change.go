package relaylog

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/gtid"
)

// manifestChange returns what the announced file changes in the manifest, or nil.
func (w *Writer) manifestChange(h *head) (func(*manifest), error) {
	v, g := w.log.view(), w.next.generation
	if g == nil {
		return w.reconcile(h.previous), nil
	}
	if g.Continues {
		if skipped := h.previous.Subtract(v.executed()); !skipped.IsEmpty() {
			return nil, fmt.Errorf("%s does not continue the stored log: %v would be missing", w.next.name, skipped)
		}
	}
	var ending Ending
	if v.newest() != nil {
		var err error
		if ending, err = w.Ending(); err != nil {
			return nil, err
		}
	}
	return func(m *manifest) {
		if n := len(m.Generations); n > 0 {
			last := &m.Generations[n-1]
			last.Jumps = last.jumpsUpTo(v.newest().name)
			last.LastFile, last.LastSize, last.Ended = v.newest().name, v.end.Offset, time.Now().UTC()
			if came := g.Continues && g.Source == last.Source && ending.Next == w.next.name; !came {
				last.NextFile = ending.Next
			}
		}
		if !g.Continues {
			// Only what was never logged stays: the archive may yet bring the rest.
			m.Unlogged, g.Inherited = gtid.Set{}, g.Inherited.Subtract(h.previous)
		}
		if checkName(g.Series) != nil {
			g.Series = g.Source.String()
		}
		// A server that returns, or was reset, uses its file names again.
		if slices.ContainsFunc(m.Generations, func(old Generation) bool { return old.Series == g.Series }) {
			g.Series = seriesFrom(g.Series, h)
		}
		g.Number, g.FirstFile = GenerationNumber(len(m.Generations)+1), w.next.name
		m.Generations, m.StartOver = append(m.Generations, *g), false
	}, nil
}

// reconcile records where the next file's name or Previous_gtids is not what the stored files lead to.
func (w *Writer) reconcile(previous gtid.Set) func(*manifest) {
	v, name := w.log.view(), w.next.name
	newest := v.newest()
	g := v.manifest.generation(newest.generation)
	jumps := g.jumpsUpTo(newest.name)
	if name != nameAfter(newest.name, 1) {
		jumps = append(jumps, Jump{newest.name, name})
	}
	jumped := !slices.Equal(jumps, g.Jumps)
	g.Jumps = jumps

	executed := v.executed()
	skipped, omitted := previous.Subtract(executed), executed.Subtract(previous).Subtract(g.implied(name)).Subtract(v.manifest.Unlogged)
	if !jumped && skipped.IsEmpty() && omitted.IsEmpty() {
		return nil
	}
	if !skipped.IsEmpty() {
		w.log.logger.Warn("the source's log passes over GTIDs; readers that lack them are refused", zap.String("file", name), zap.Stringer("gtids", skipped))
	}
	return func(m *manifest) {
		m.Unlogged = m.Unlogged.Union(skipped)
		last := &m.Generations[len(m.Generations)-1]
		if last.Jumps = jumps; !omitted.IsEmpty() {
			last.Omissions = append(slices.Clip(last.Omissions), Omission{name, omitted})
		}
	}
}
