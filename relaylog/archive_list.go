package relaylog

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/objects"
)

const archivedName = "archived.json"

// archivedList remembers what the archive was seen to hold, so that a restart
// needs no answer from the store. A listing rebuilds it.
type archivedList struct {
	Format int            `json:"format"`
	Store  string         `json:"store"`
	Files  []archivedFile `json:"files"`
	Next   string         `json:"next"` // the file after the last
}

type archivedFile struct {
	Path     string    `json:"path"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	// Previous is given for the files that gtid_purged may start from.
	Previous    *gtid.Set `json:"previous,omitempty"`
	NewestEvent uint32    `json:"newest_event,omitempty"`
}

func (a *archive) storeName() string { return a.Store.String() + " at " + a.Store.Endpoint() }

// saveList records the archived files among segments, and those just uploaded.
func (a *archive) saveList(segments, uploaded []*segment) error {
	list := archivedList{Format: formatVersion, Store: a.storeName()}
	for i, s := range segments {
		if list.Next = s.path(); !s.archived.Load() && !slices.Contains(uploaded, s) {
			break
		}
		f := archivedFile{Path: s.path(), Size: s.size.Load(), Modified: s.modified, NewestEvent: s.newestEvent.Load()}
		if i == 0 || s.generation != segments[i-1].generation {
			// If it cannot be read now, more counts as purged until the next listing.
			if previous, err := s.keepPrevious(); err == nil {
				f.Previous = &previous
			}
		}
		list.Files = append(list.Files, f)
	}
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return vfs.Replace(a.log.fs, a.log.path(archivedName), data)
}

// loadList puts the files that only the archive holds before the local ones.
func (a *archive) loadList(m *manifest, local []*segment) []*segment {
	a.known.Store(a.log.readOnly) // for that, no listing will come
	var list archivedList
	data, err := vfs.ReadFile(a.log.fs, a.log.path(archivedName))
	if err != nil || json.Unmarshal(data, &list) != nil || list.Store != a.storeName() || len(local) == 0 {
		return local
	}
	first := slices.IndexFunc(list.Files, func(f archivedFile) bool { return f.Path == local[0].path() })
	if first < 0 {
		if first = len(list.Files); list.Next != local[0].path() {
			return local
		}
	}
	var history []*segment
	for _, f := range list.Files[:first] {
		generation, name := cutGeneration(f.Path, "/")
		if generation == 0 || int(generation) > len(m.Generations) {
			return local
		}
		history = append(history, a.newRemote(m, generation, name, objects.Info{Size: f.Size, Modified: f.Modified}))
	}
	all := chain(history, local)
	for i, f := range list.Files[:min(len(list.Files), len(all)-1)] {
		if s := all[i]; s.path() == f.Path {
			s.archived.Store(true)
			s.newestEvent.Store(f.NewestEvent)
			s.previous.Store(f.Previous)
		}
	}
	a.known.Store(true)
	return all
}
