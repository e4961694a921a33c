package relaylog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"

	"github.com/google/uuid"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
)

const (
	manifestName  = "log.json"
	formatVersion = 1
)

// Identity is what the relay calls itself towards primaries and replicas.
type Identity struct {
	ServerID binlog.ServerID `json:"server_id"`
	UUID     uuid.UUID       `json:"server_uuid"`
}

// manifest is what the binlog files cannot tell. It is never changed in place.
type manifest struct {
	Format int `json:"format"`
	Identity
	Generations []Generation `json:"generations"`
	// Unlogged holds GTIDs that the source counts as executed and never wrote
	// to its log, as after SET GLOBAL gtid_purged.
	Unlogged gtid.Set `json:"unlogged"`
	// StartOver is the operator's word that the next log need not continue this one.
	StartOver bool `json:"start_over,omitempty"`
}

func (m *manifest) generation(n GenerationNumber) Generation { return m.Generations[n-1] }

func (l *Log) loadManifest() (*manifest, error) {
	data, err := vfs.ReadFile(l.fs, l.path(manifestName))
	if errors.Is(err, fs.ErrNotExist) && !l.readOnly {
		return l.create()
	}
	if err != nil {
		return nil, fmt.Errorf("no relay log can be read in %s: %w", l.dir, err)
	}
	m := new(manifest)
	if err := m.check(json.Unmarshal(data, m)); err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w", l.path(manifestName), err)
	}
	return m, nil
}

// check says what is wrong with a manifest that was decoded with the given result.
func (m *manifest) check(err error) error {
	if m.Format > formatVersion {
		return fmt.Errorf("it has format %d, and this relay reads up to %d: run a newer relay", m.Format, formatVersion)
	}
	for i, g := range m.Generations {
		if err == nil && int(g.Number) != i+1 {
			err = errors.New("its generations are out of order")
		}
	}
	if err == nil && m.Format < 1 {
		err = errors.New("it names no format")
	}
	if err != nil {
		return fmt.Errorf("%w; restore it from a backup, or start afresh", err)
	}
	return nil
}

func (l *Log) create() (*manifest, error) {
	if info, err := l.fs.Stat(l.path(indexName)); err == nil && info.Size > 0 {
		return nil, fmt.Errorf("%s has %s but no %s: restore that from a backup, or start on an empty data_dir", l.dir, indexName, manifestName)
	}
	if err := vfs.Replace(l.fs, l.path(indexName), nil); err != nil {
		return nil, err
	}
	// Far from the small numbers that people pick, and fits a signed int.
	id := binlog.ServerID(1<<30 + rand.Uint32N(1<<30)) //nolint:gosec // no secret
	m := &manifest{Format: formatVersion, Identity: Identity{id, uuid.New()}}
	return m, l.saveManifest(m)
}

func (l *Log) saveManifest(m *manifest) error {
	return vfs.ReplaceJSON(l.fs, l.path(manifestName), m)
}

// editManifest saves a changed copy and returns it, for the caller to publish.
// The caller holds listing.
func (l *Log) editManifest(edit func(*manifest)) (*manifest, error) {
	m := *l.view().manifest
	m.Generations = slices.Clone(m.Generations)
	edit(&m)
	return &m, l.saveManifest(&m)
}

func (l *Log) updateManifest(edit func(*manifest)) error {
	l.listing.Lock()
	defer l.listing.Unlock()
	m, err := l.editManifest(edit)
	if err == nil {
		l.publish(func(v *view) { v.manifest = m })
	}
	return err
}

// AddUnlogged records GTIDs that the source has executed and never logged.
// Readers that lack them are refused, as the source would refuse them.
func (l *Log) AddUnlogged(set gtid.Set) error {
	return l.updateManifest(func(m *manifest) { m.Unlogged = m.Unlogged.Union(set) })
}

// StartOver lets the next source begin a generation without proof. Stored
// files stay readable by position, and no reader crosses from them to the new.
func (l *Log) StartOver() error {
	return l.updateManifest(func(m *manifest) { m.StartOver = true })
}

// SetSource records that the same log now comes from a server with another
// uuid, such as a clone.
func (l *Log) SetSource(source uuid.UUID) error {
	return l.updateManifest(func(m *manifest) { m.Generations[len(m.Generations)-1].Source = source })
}
