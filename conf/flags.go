package conf

import (
	"errors"
	"path/filepath"

	"github.com/spf13/pflag"
)

// Flags is the configuration as a command line gives it: a file, single
// settings, or a file with single settings on top.
type Flags struct {
	set    *pflag.FlagSet
	path   string
	values Config
	tls    string
}

// NewFlags defines --config and the flags for single settings in set.
func NewFlags(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set}
	v, d := &f.values, defaults()
	set.StringVarP(&f.path, "config", "c", "", "configuration `FILE` (TOML)")
	set.StringSliceVar(&v.Upstream.Addresses, "upstream", nil, "`HOST:PORT` of the primary; with several, the writable one is followed")
	set.StringVar(&v.Upstream.User, "user", "", "`NAME` of the account on the primary; its password is in "+PasswordEnv)
	set.StringVar(&f.tls, "tls", string(d.Upstream.TLS), "TLS `MODE` towards the primary: disabled, preferred, required or verify_identity")
	set.StringVar(&v.Upstream.Start, "start", d.Upstream.Start, "`WHERE` a first start begins: earliest, latest or a file name")
	set.BoolVar(&v.Upstream.SemiSync, "semi-sync", false, "acknowledge transactions to the primary once they are on disk")
	set.StringVar(&v.DataDir, "data-dir", d.DataDir, "`FOLDER` for the stored log")
	set.Uint32Var(&v.ServerID, "server-id", 0, "the relay's server `ID` (default: chosen once, at random)")
	set.StringVar(&v.Server.Listen, "listen", d.Server.Listen, "`HOST:PORT` where replicas connect")
	set.StringVar(&v.HTTP.Listen, "http", d.HTTP.Listen, "`HOST:PORT` of the status page and metrics; empty for none")
	return f
}

// Load returns the configuration. Each call reads the file anew.
func (f *Flags) Load() (*Config, error) {
	c := &checker{}
	c.override = func(cfg *Config) { f.apply(c, cfg) }
	if f.path != "" {
		return c.load(f.path)
	}
	if !f.set.Changed("upstream") || !f.set.Changed("user") {
		return nil, errors.New("give --config FILE, or --upstream HOST:PORT and --user NAME")
	}
	return c.parse("", nil)
}

func (f *Flags) apply(c *checker, cfg *Config) {
	v := &f.values
	take := func(flag, key string, assign func()) {
		if f.set.Changed(flag) {
			c.places[key] = "--" + flag
			assign()
		}
	}
	take("upstream", "upstream.addresses", func() { cfg.Upstream.Addresses = append([]string(nil), v.Upstream.Addresses...) })
	take("user", "upstream.user", func() { cfg.Upstream.User = v.Upstream.User })
	take("start", "upstream.start", func() { cfg.Upstream.Start = v.Upstream.Start })
	take("semi-sync", "upstream.semi_sync", func() { cfg.Upstream.SemiSync = v.Upstream.SemiSync })
	take("server-id", "server_id", func() { cfg.ServerID = v.ServerID })
	take("listen", "server.listen", func() { cfg.Server.Listen = v.Server.Listen })
	take("http", "http.listen", func() { cfg.HTTP.Listen = v.HTTP.Listen })
	take("tls", "upstream.tls", func() {
		if err := cfg.Upstream.TLS.UnmarshalText([]byte(f.tls)); err != nil {
			c.fail("upstream.tls", "%v", err)
		}
	})
	// A path on the command line starts from the working folder, not the file's.
	take("data-dir", "data_dir", func() {
		var err error
		if cfg.DataDir, err = filepath.Abs(v.DataDir); err != nil {
			c.fail("data_dir", "%v", err)
		}
	})
}
