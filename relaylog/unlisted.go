package relaylog

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// checkListed refuses a relay.index that has lost its end. A file that begins a
// generation or follows a jump is listed for good before it gets a transaction,
// so no crash explains one that is not.
func (l *Log) checkListed(generations []Generation) error {
	newest := l.view().newest()
	for _, g := range generations {
		listed := -1 // the last span that the index reaches
		if newest != nil && g.Number < newest.generation {
			continue
		} else if newest != nil && g.Number == newest.generation {
			listed = max(0, g.spanOf(newest.name))
		}
		if listed == len(g.Jumps) {
			continue
		}
		names, err := l.fs.Names(l.path(g.Number.String()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, name := range names {
			if g.spanOf(name) > listed && len(l.named(g.Number, name)) == 0 {
				if err := (&segment{log: l, generation: g.Number, name: name}).checkUnused(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// removeUnlisted removes the files that were begun after the newest, and never
// synced. If they may have been, it refuses any that holds a transaction.
func (l *Log) removeUnlisted(vouched bool) error {
	newest := l.view().newest()
	if newest == nil {
		return nil
	}
	names, err := l.fs.Names(l.path(newest.generation.String()))
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !inOrder(newest.name, name) || len(l.named(newest.generation, name)) > 0
	})
	for _, name := range names {
		if s := (&segment{log: l, generation: newest.generation, name: name}); vouched || s.hasSeekFile() {
			if err := s.checkUnused(); err != nil {
				return err
			}
		}
	}
	for _, name := range names {
		if err := (&segment{log: l, generation: newest.generation, name: name}).removeFiles(); err != nil {
			return err
		}
	}
	return nil
}

// checkUnused fails if a file that is not listed is there, and holds a transaction.
func (s *segment) checkUnused() error {
	info, err := s.log.fs.Stat(s.log.path(s.path()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	s.size.Store(info.Size)
	if h, err := s.loadHead(); err != nil || h.end < s.end() {
		return fmt.Errorf("%s is there, but %s does not list it: add its line, or move it away", s.log.path(s.path()), indexName)
	}
	return nil
}
