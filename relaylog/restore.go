package relaylog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/objects"
)

const catalogPrefix = "relays/"

// catalog is what one relay tells the archive about its log. Each relay writes
// only its own.
type catalog struct {
	manifest
	Companion json.RawMessage `json:"companion,omitempty"`
}

func (a *archive) uploadCatalog(ctx context.Context, m *manifest) error {
	c := catalog{manifest: *m}
	if data, err := vfs.ReadFile(a.log.fs, a.log.path(a.Companion)); err == nil && json.Valid(data) {
		c.Companion = data
	}
	data, err := json.Marshal(c)
	if err != nil || bytes.Equal(data, a.catalog) {
		return err
	}
	if err := a.putBytes(ctx, catalogPrefix+m.UUID.String()+".json", data); err != nil {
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
		data, err := a.getBytes(ctx, key)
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

// checkOwner refuses a prefix in which no relay has followed any of this log's primaries.
func (a *archive) checkOwner(ctx context.Context) error {
	catalogs, err := a.readCatalogs(ctx, a.listed)
	if err != nil || len(catalogs) == 0 {
		return err
	}
	own := a.log.view().manifest
	for _, c := range catalogs {
		if c.UUID == own.UUID || slices.ContainsFunc(c.Generations, func(g Generation) bool { return own.hasSource(g.Source) }) {
			return nil
		}
	}
	return fmt.Errorf("%v holds another primary's log, so nothing is archived: give this relay an archive.url of its own", a.Store)
}

// ArchivedLog is a log that an empty data folder can take up from the archive.
type ArchivedLog struct {
	catalog
	history []*segment
	last    *segment
}

// FindArchived returns the log that reaches furthest in the archive. It is nil
// if there is none, or if the data folder already has a log.
func (l *Log) FindArchived(ctx context.Context) (found *ArchivedLog, err error) {
	a := l.archive
	if a == nil || l.view().newest() != nil {
		return nil, nil
	}
	defer func() { a.report(err) }()
	listed, err := a.Store.List(ctx)
	if err != nil {
		return nil, err
	}
	catalogs, err := a.readCatalogs(ctx, listed)
	if err != nil {
		return nil, err
	}
	for _, c := range catalogs {
		last := a.lastListed(&c.manifest, listed)
		if last == nil {
			continue
		}
		// Generations that have no file there yet will be proved again.
		c.Generations = c.Generations[:last.generation]
		if found == nil || last.modified.After(found.last.modified) || last.modified.Equal(found.last.modified) && last.generation > found.last.generation {
			found = &ArchivedLog{c, a.historyBefore(&c.manifest, last, listed), last}
		}
	}
	if found != nil {
		_, err = found.last.loadHead()
	}
	return found, err
}

// lastListed returns the newest file of m's log that the archive holds.
func (a *archive) lastListed(m *manifest, listed map[string]objects.Info) *segment {
	for _, g := range slices.Backward(m.Generations) {
		ended := int(g.Number) < len(m.Generations)
		last := ""
		for key := range listed {
			name := key[strings.LastIndexByte(key, '/')+1:]
			if key == m.key(g.Number, name) && checkName(name) == nil && inOrder(g.FirstFile, name) && (!ended || inOrder(name, g.LastFile)) && (last == "" || inOrder(last, name)) {
				last = name
			}
		}
		if last != "" {
			return a.newRemote(m, g.Number, last, listed[m.key(g.Number, last)])
		}
	}
	return nil
}

// RelatedTo reports whether a server, by its uuid or its GTIDs, has to do with this log.
func (f *ArchivedLog) RelatedTo(source uuid.UUID, executed gtid.Set) bool {
	return f.hasSource(source) || slices.ContainsFunc(f.Generations, func(g Generation) bool { return !executed.From(g.Source).IsEmpty() })
}

// Restore makes an archived log the data folder's. It downloads only the newest
// file, which the source must then prove to be its own as after any restart.
func (w *Writer) Restore(ctx context.Context, found *ArchivedLog) error {
	l, a := w.log, w.log.archive
	s := &segment{log: l, generation: found.last.generation, name: found.last.name}
	if err := a.download(ctx, found.last.key(), s); err != nil {
		return fmt.Errorf("restoring %s: %w", s.path(), err)
	}
	s.size.Store(found.last.size.Load())
	_ = l.fs.Remove(s.seekPath()) // an attempt that failed may have left one
	tail, err := s.findTail(s.end())
	if err != nil {
		return err
	}
	if len(found.Companion) > 0 {
		if err := vfs.Replace(l.fs, l.path(a.Companion), found.Companion); err != nil {
			return err
		}
	}
	segments := chain(found.history, []*segment{s})
	if err := a.saveList(segments, nil); err != nil {
		return err
	}

	l.listing.Lock()
	defer l.listing.Unlock()
	m, err := l.editManifest(func(m *manifest) { m.Generations, m.Unlogged = found.Generations, found.Unlogged })
	if err != nil {
		return err
	}
	open, err := openActive(s, tail.head)
	if err != nil {
		return err
	}
	if err := l.saveIndex(segments); err != nil {
		w.relist = true
		return errors.Join(err, open.close())
	}
	w.syncing.Lock()
	defer w.syncing.Unlock()
	l.publish(func(v *view) {
		v.manifest, v.segments = m, segments
		v.setTail(s, tail.indexer)
	})
	w.open, open.synced = open, s.end()
	l.logger.Info("restored the log from the archive", zap.Int("files", len(segments)), zap.String("newest", s.path()))
	w.failed = w.resume(tail.indexer)
	return w.failed
}

func (a *archive) download(ctx context.Context, key string, s *segment) error {
	want, err := a.Store.Checksum(ctx, key)
	if err != nil {
		return err
	}
	if err := a.log.fs.MakeDir(a.log.path(s.generation.String())); err != nil {
		return err
	}
	body, err := a.Store.Get(ctx, key, 0)
	if err != nil {
		return err
	}
	defer body.Close()
	return vfs.ReplaceWith(a.log.fs, a.log.path(s.path()), func(w io.Writer) error {
		got, err := objects.DigestOf(io.TeeReader(body, w))
		if err == nil && got.SHA256 != want {
			err = fmt.Errorf("%v/%s does not match its checksum: upload it again from a relay that has it, or remove it", a.Store, key)
		}
		return err
	})
}
