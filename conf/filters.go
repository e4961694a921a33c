package conf

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/mysql-relay/relay/filter"
)

// Filter is one table under [filters]. docs/filters.md describes each key.
type Filter struct {
	filter.Rules

	MaskKey     Secret `toml:"mask_key"`
	MaskKeyFile string `toml:"mask_key_file"`
	MaskKeyEnv  string `toml:"mask_key_env"`
}

// Filter compiles the named filter. foldCase says that the primary's
// lower_case_table_names is not 0.
func (cfg *Config) Filter(name string, foldCase bool) (*filter.Filter, error) {
	f, ok := cfg.Filters[name]
	if !ok {
		return nil, errors.New(unknownFilter(cfg, name))
	}
	return filter.New(name, f.Rules, []byte(f.MaskKey.Reveal()), foldCase)
}

func unknownFilter(cfg *Config, name string) string {
	return "there is no filter " + strconv.Quote(name) + "; " + suggest(name, slices.Sorted(maps.Keys(cfg.Filters)))
}

func (c *checker) filters(cfg *Config) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Filters)) {
		f, table := cfg.Filters[name], "filters."+name
		given := c.secret(table+".mask_key", &f.MaskKey, f.MaskKeyFile, f.MaskKeyEnv)
		cfg.Filters[name] = f
		key := f.MaskKey.Reveal()
		if given && !f.MaskKey.IsSet() {
			key = "not read" // the rules can be checked without it
		}
		_, err := filter.New(name, f.Rules, []byte(key), false)
		if mistakes, ok := errors.AsType[filter.RuleErrors](err); ok {
			for _, mistake := range mistakes {
				c.fail(table+"."+mistake.Key, "%v", mistake.Err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Users)) {
		user, key := cfg.Users[name], "users."+name+".filter"
		_, given := c.places[key]
		if _, ok := cfg.Filters[user.Filter]; !ok && (given || user.Filter != "") {
			c.fail(key, "%s", unknownFilter(cfg, user.Filter))
		}
	}
}
