package upstream

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/vfs"
)

// VariablesFile holds the primary's variables in the data folder.
const VariablesFile = "source.json"

const variablesFormat = 1

type savedVariables struct {
	Format    int               `json:"format"`
	Variables map[string]string `json:"variables"`
}

// variableStore keeps the primary's variables on disk, so that replicas can
// connect after a restart with the primary down. It has one writer at a time.
type variableStore struct {
	path    string
	logger  *zap.Logger
	saved   map[string]string
	failing bool
	current atomic.Pointer[map[string]string]
}

func loadVariables(dataDir string, logger *zap.Logger) *variableStore {
	v := &variableStore{path: filepath.Join(dataDir, VariablesFile), logger: logger}
	v.load()
	return v
}

func (v *variableStore) load() {
	var file savedVariables
	data, err := vfs.ReadFile(vfs.OS, v.path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err == nil && file.Variables != nil {
		v.saved = file.Variables
		v.current.Store(&file.Variables)
	} else if !errors.Is(err, fs.ErrNotExist) {
		v.logger.Warn("cannot read the primary's saved variables: replicas wait until it is reached", zap.String("file", v.path), zap.Error(err))
	}
}

func (v *variableStore) get() map[string]string {
	if current := v.current.Load(); current != nil {
		return *current
	}
	return nil
}

func (v *variableStore) set(variables map[string]string) {
	v.current.Store(&variables)
	if maps.Equal(variables, v.saved) {
		return
	}
	err := vfs.ReplaceJSON(vfs.OS, v.path, savedVariables{variablesFormat, variables})
	if err == nil {
		v.saved = variables
	} else if !v.failing {
		v.logger.Warn("cannot save the primary's variables; trying again", zap.String("file", v.path), zap.Error(err))
	}
	v.failing = err != nil
}

// SavedVariables returns the primary's variables as a relay last saw them, or
// nil if none has.
func SavedVariables(dataDir string) map[string]string {
	return loadVariables(dataDir, zap.NewNop()).get()
}

// FoldsCase reports whether a primary with these variables ignores the case of
// database and table names.
func FoldsCase(variables map[string]string) bool {
	setting := variables["lower_case_table_names"]
	return setting != "" && setting != "0"
}
