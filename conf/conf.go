// Package conf reads and validates the relay's configuration, from a TOML
// file, from command-line flags, or from both. It never touches the network.
//
// A Config that this package returns is complete: defaults are filled in,
// paths are absolute, and secrets are read from their files and variables.
package conf

import "time"

// Config is the whole configuration. docs/configuration.md describes each key.
type Config struct {
	DataDir string `toml:"data_dir"`
	// ServerID is 0 when the relay is to choose one and keep it in DataDir.
	ServerID uint32   `toml:"server_id"`
	Upstream Upstream `toml:"upstream"`
	Log      Log      `toml:"log"`
	// Archive is nil without an [archive] table.
	Archive *Archive `toml:"archive"`
	Server  Server   `toml:"server"`
	HTTP    HTTP     `toml:"http"`
	// Users is never empty: without a [users] table it holds the upstream account.
	Users   map[string]User   `toml:"users"`
	Filters map[string]Filter `toml:"filters"`
}

// Upstream says which primary to follow, and how.
type Upstream struct {
	Account

	// Addresses each have the form host:port.
	Addresses []string `toml:"addresses"`
	TLS       TLSMode  `toml:"tls"`
	CA        string   `toml:"ca"`
	Cert      string   `toml:"cert"`
	Key       string   `toml:"key"`
	// Start is StartEarliest, StartLatest or the name of a binlog file.
	Start       string      `toml:"start"`
	SemiSync    bool        `toml:"semi_sync"`
	Compression Compression `toml:"compression"`
}

// Compression is an algorithm of MySQL's compressed protocol.
type Compression string

// The algorithms, as MySQL names them.
const (
	Uncompressed Compression = "uncompressed"
	Zlib         Compression = "zlib"
	Zstd         Compression = "zstd"
)

// UnmarshalText accepts one of the algorithms.
func (c *Compression) UnmarshalText(text []byte) error {
	return parseChoice(c, text, Uncompressed, Zlib, Zstd)
}

// The values of Upstream.Start that are not file names.
const (
	StartEarliest = "earliest"
	StartLatest   = "latest"
)

// Account is a user name and password on the primary.
type Account struct {
	Credential

	User string `toml:"user"`
}

// Log says how the stored log is synced and how much of it is kept.
type Log struct {
	// Retention is 0 to keep files whatever their age.
	Retention Duration `toml:"retention"`
	// MaxSize is 0 for no cap.
	MaxSize Size `toml:"max_size"`
	// SyncInterval is 0 to sync every batch.
	SyncInterval Duration `toml:"sync_interval"`
}

// Server says where and how replicas connect.
type Server struct {
	Listen string `toml:"listen"`
	// Cert and Key are empty when the relay is to use a self-signed pair.
	Cert       string `toml:"cert"`
	Key        string `toml:"key"`
	RequireTLS bool   `toml:"require_tls"`
}

// DefaultHTTP is the default of http.listen.
const DefaultHTTP = "127.0.0.1:9307"

// HTTP says where the status page, metrics and probes are served.
type HTTP struct {
	// Listen is empty to serve none.
	Listen string `toml:"listen"`
}

// User is an account on the relay.
type User struct {
	Credential

	// Filter names one of Config.Filters, or is empty.
	Filter string `toml:"filter"`
	Admin  bool   `toml:"admin"`
	// Proxy is the account that runs, on the primary, what the relay cannot answer.
	Proxy *Account `toml:"proxy"`
}

func defaults() *Config {
	return &Config{
		DataDir:  "data",
		Upstream: Upstream{TLS: TLSPreferred, Start: StartEarliest, Compression: Uncompressed},
		Log:      Log{Retention: Duration(30 * day), SyncInterval: Duration(time.Second)},
		Server:   Server{Listen: "127.0.0.1:3307"},
		HTTP:     HTTP{Listen: DefaultHTTP},
	}
}
