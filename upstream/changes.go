package upstream

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/vfs"
)

const changesFormat = 1

// changes is changes.json: what CHANGE REPLICATION SOURCE has set on top of the
// configuration file. Of the two, the later word on a key wins.
type changes struct {
	Format int               `json:"format"`
	Keys   map[string]change `json:"keys"`
}

type change struct {
	Value string `json:"value"`
	// Over is a hash of what the file said then. If that differs now, the file is the later word.
	Over string `json:"over"`
}

// settings guards the making of the Follower's config.
type settings struct {
	mu      sync.Mutex
	path    string
	file    conf.Upstream
	changes changes
}

func changesPath(dataDir string) string { return filepath.Join(dataDir, "changes.json") }

// Configured returns the settings with which a relay on cfg follows: the file's,
// under any CHANGE REPLICATION SOURCE. It also names the keys that were changed.
func Configured(cfg *conf.Config) (_ conf.Upstream, changed []string, err error) {
	c, err := readChanges(changesPath(cfg.DataDir))
	if err != nil {
		return cfg.Upstream, nil, err
	}
	c = c.standing(cfg.Upstream)
	effective, err := c.apply(cfg.Upstream)
	return effective, c.keys(), err
}

func readChanges(path string) (c changes, err error) {
	data, err := vfs.ReadFile(vfs.OS, path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err == nil && (json.Unmarshal(data, &c) != nil || c.Format != changesFormat) {
		err = errors.New("it is damaged, or from a newer relay")
	}
	if err != nil {
		return c, fmt.Errorf("read %s: %w; remove it to follow the configuration file alone", path, err)
	}
	return c, nil
}

func (c changes) keys() []string { return slices.Sorted(maps.Keys(c.Keys)) }

func hashOf(file conf.Upstream, key string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(file.Get(key))))
}

// standing drops the changes that the file has overtaken. New addresses there
// overtake them all, since the rest were meant for another server.
func (c changes) standing(file conf.Upstream) changes {
	kept := changes{changesFormat, map[string]change{}}
	for key, made := range c.Keys {
		if made.Over == hashOf(file, key) {
			kept.Keys[key] = made
		} else if key == "addresses" {
			return changes{changesFormat, map[string]change{}}
		}
	}
	return kept
}

func (c changes) apply(file conf.Upstream) (conf.Upstream, error) {
	values := map[string]string{}
	for key, made := range c.Keys {
		values[key] = made.Value
	}
	return file.With(values)
}

// SetConfig changes the file's settings, from the next connection on. After an
// error nothing has changed.
func (f *Follower) SetConfig(file conf.Upstream) error {
	s := &f.settings
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.changes.standing(file)
	if err := f.takeSettings(file, next); err != nil {
		return fmt.Errorf("with the changes made by CHANGE REPLICATION SOURCE, which are kept in %s: %w", s.path, err)
	}
	return nil
}

// Change sets keys of [upstream] from the next connection on, and across
// restarts. With none, it returns to the file's settings.
func (f *Follower) Change(values map[string]string) error {
	s := &f.settings
	s.mu.Lock()
	defer s.mu.Unlock()
	next := changes{changesFormat, map[string]change{}}
	if len(values) > 0 {
		maps.Copy(next.Keys, s.changes.Keys)
	}
	for key, value := range values {
		next.Keys[key] = change{value, hashOf(s.file, key)}
	}
	return f.takeSettings(s.file, next)
}

func (f *Follower) takeSettings(file conf.Upstream, next changes) error {
	s := &f.settings
	effective, err := next.apply(file)
	if err != nil {
		return err
	}
	if !maps.Equal(next.Keys, s.changes.Keys) {
		if err := vfs.ReplaceJSON(vfs.OS, s.path, next); err != nil {
			return err
		}
	}
	if len(next.Keys)+len(s.changes.Keys) > 0 {
		f.logger.Info("keys for which CHANGE REPLICATION SOURCE overrides the configuration file", zap.Strings("keys", next.keys()))
	}
	s.file, s.changes = file, next
	f.config.Store(&effective)
	f.update(func(status *Status) { status.Changed = next.keys() })
	return nil
}
