package relaylog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/objects"
)

const catalogPrefix = "relays/"

// catalog is what one relay tells the archive about its log. Each relay writes
// only its own.
type catalog struct {
	manifest
	Upstreams []string        `json:"upstreams"`
	Companion json.RawMessage `json:"companion,omitempty"`
}

func (m *manifest) catalogKey() string { return catalogPrefix + m.UUID.String() + ".json" }

func (a *archive) uploadCatalog(ctx context.Context, m *manifest) error {
	c := catalog{manifest: *m, Upstreams: a.Upstreams}
	if data, err := vfs.ReadFile(a.log.fs, a.log.path(a.Companion)); err == nil && json.Valid(data) {
		c.Companion = data
	}
	data, err := json.Marshal(c)
	if err != nil || bytes.Equal(data, a.catalog) {
		return err
	}
	if err := objects.PutBytes(ctx, a.Store, m.catalogKey(), data); err != nil {
		return err
	}
	a.catalog = data
	return nil
}

func (a *archive) readCatalogs(ctx context.Context, listed map[string]objects.Info) ([]catalog, error) {
	var catalogs []catalog
	for _, key := range slices.Sorted(maps.Keys(listed)) {
		if !strings.HasPrefix(key, catalogPrefix) || !strings.HasSuffix(key, ".json") {
			continue
		}
		data, err := objects.GetBytes(ctx, a.Store, key)
		if err != nil {
			return nil, err
		}
		var c catalog
		if err := c.check(json.Unmarshal(data, &c)); err != nil {
			return nil, fmt.Errorf("%v/%s cannot be used: %w", a.Store, key, err)
		}
		catalogs = append(catalogs, c)
	}
	return catalogs, nil
}

func (m *manifest) hasSource(source uuid.UUID) bool {
	return slices.ContainsFunc(m.Generations, func(g Generation) bool { return g.Source == source })
}

// checkOwner refuses a prefix that holds only logs which this one neither shares
// a primary with nor continues.
func (a *archive) checkOwner(ctx context.Context, listed map[string]objects.Info) error {
	own := a.log.view().manifest
	if _, admitted := listed[own.catalogKey()]; admitted {
		return nil
	}
	catalogs, err := a.readCatalogs(ctx, listed)
	if err != nil || len(catalogs) == 0 {
		return err
	}
	for _, c := range catalogs {
		if slices.ContainsFunc(c.Generations, func(g Generation) bool { return own.hasSource(g.Source) }) {
			return nil
		}
	}
	_, executed := a.log.End()
	for _, log := range a.archivedLogs(catalogs, listed) {
		if continued, err := log.continuedBy(executed); continued || err != nil {
			return err
		}
	}
	return fmt.Errorf("%v holds another primary's log, so nothing is archived: %w", a.Store, errSharedPrefix)
}

// archivedLog is as much of one relay's log as the archive holds.
type archivedLog struct {
	catalog
	history []*segment
	last    *segment
}

// archivedLogs returns first those that reach furthest forward, then furthest
// back, then those of the relays that were last heard of.
func (a *archive) archivedLogs(catalogs []catalog, listed map[string]objects.Info) (logs []archivedLog) {
	for _, c := range catalogs {
		if last := a.lastListed(&c.manifest, listed); last != nil {
			logs = append(logs, archivedLog{c, a.historyBefore(&c.manifest, last, listed), last})
		}
	}
	slices.SortStableFunc(logs, func(x, y archivedLog) int {
		return cmp.Or(y.last.modified.Compare(x.last.modified), cmp.Compare(len(y.history), len(x.history)),
			listed[y.catalogKey()].Modified.Compare(listed[x.catalogKey()].Modified))
	})
	return logs
}

// lastListed returns the newest file of m's log that the archive holds.
func (a *archive) lastListed(m *manifest, listed map[string]objects.Info) *segment {
	for _, g := range slices.Backward(m.Generations) {
		for i := len(g.Jumps); i >= 0; i-- {
			last := ""
			for key := range listed {
				if name := path.Base(key); key == m.key(g.Number, name) && checkName(name) == nil && g.spanOf(name) == i && (last == "" || inOrder(last, name)) {
					last = name
				}
			}
			if last != "" {
				return a.newRemote(m, g.Number, last, listed[m.key(g.Number, last)])
			}
		}
	}
	return nil
}

// continuedBy reports whether a server with these GTIDs has all that the log has.
func (log archivedLog) continuedBy(executed gtid.Set) (bool, error) {
	ending, err := log.last.ending()
	return err == nil && !ending.executed.IsEmpty() && executed.Contains(ending.executed), err
}

// CheckArchive lists the archive and, if the data folder has a log, sees that
// the archive would take it. It changes nothing, and may run beside a relay.
func CheckArchive(ctx context.Context, dir string, options Options) error {
	listed, err := options.Archive.Store.List(ctx)
	if err != nil {
		return err
	}
	if l, unopened := inspect(dir, options); unopened == nil && l.view().newest() != nil && l.damage == nil {
		return l.archive.checkOwner(ctx, listed)
	}
	return nil
}
