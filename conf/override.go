package conf

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Get returns, as text, one of the keys that With can set.
func (u Upstream) Get(key string) string {
	return map[string]string{
		"addresses": strings.Join(u.Addresses, ","), "user": u.User, "password": u.Password.Reveal(), "start": u.Start,
		"tls": string(u.TLS), "ca": u.CA, "cert": u.Cert, "key": u.Key, "compression": string(u.Compression),
	}[key]
}

// With returns u with the given keys set from text, checked as in a file.
func (u Upstream) With(values map[string]string) (Upstream, error) {
	if len(values) == 0 {
		return u, nil
	}
	c := &checker{}
	u.Addresses, u.PasswordFile, u.PasswordEnv = slices.Clone(u.Addresses), "", ""
	plain := map[string]*string{"user": &u.User, "start": &u.Start}
	paths := map[string]*string{"ca": &u.CA, "cert": &u.Cert, "key": &u.Key}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var err error
		switch value := values[key]; {
		case key == "addresses":
			u.Addresses = []string{value}
		case key == "password":
			u.Password = NewSecret(value)
		case key == "tls":
			err = u.TLS.UnmarshalText([]byte(value))
		case key == "compression":
			err = u.Compression.UnmarshalText([]byte(value))
		case plain[key] != nil:
			*plain[key] = value
		case paths[key] != nil && (value == "" || filepath.IsAbs(value)):
			*paths[key] = value
		default:
			err = fmt.Errorf("%q must be an absolute path, of ca, cert or key", value)
		}
		if err != nil {
			c.fail("upstream."+key, "%v", err)
		}
	}
	c.upstream(&u)
	return u, c.err()
}
