package conf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is far above any real configuration; it stops a wrong path, such
// as a binlog's, from being read into memory.
const maxFileSize = 16 << 20

// Load reads the file at path. The error lists every problem found, one a
// line, each with its place in the file.
func Load(path string) (*Config, error) { return new(checker).load(path) }

// LoadWithoutSecrets is Load for commands that log in nowhere. It reads no
// password file, variable or private key, which their user may not have.
func LoadWithoutSecrets(path string) (*Config, error) {
	return (&checker{skipSecrets: true}).load(path)
}

func (c *checker) load(path string) (*Config, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	return c.parse(path, text)
}

// parse decodes and validates text, which was read from path.
func (c *checker) parse(path string, text []byte) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("find the folder of %s: %w", path, err)
	}
	c.file, c.dir, c.places = path, dir, map[string]string{}

	cfg := defaults()
	if c.scan(text); c.err() != nil {
		return nil, c.err()
	}
	if err := toml.NewDecoder(bytes.NewReader(text)).Decode(cfg); err != nil {
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			return nil, fmt.Errorf("%s:%d: %w", path, line, err)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if c.override != nil {
		c.override(cfg)
	}
	if c.validate(cfg); c.err() != nil {
		return nil, c.err()
	}
	return cfg, nil
}

// readText returns a small text file as UTF-8, without its byte order mark.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %v; is it the right file?", path, Size(maxFileSize))
	}
	return text, err
}
