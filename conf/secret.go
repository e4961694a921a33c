package conf

import (
	"os"
	"strings"
)

const redacted = "[secret]"

// Secret is a password or key. It prints, logs and marshals as "[secret]".
type Secret struct {
	// A pointer, so that fmt shows an address even where it cannot call String:
	// under a wrong verb, or in an unexported field.
	value *string
}

// NewSecret wraps value.
func NewSecret(value string) Secret { return Secret{&value} }

// Reveal returns the secret itself.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// IsSet reports whether a value was given, even an empty one.
func (s Secret) IsSet() bool { return s.value != nil }

func (Secret) String() string { return redacted }

// MarshalText hides the secret from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// UnmarshalText takes text as the secret.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = NewSecret(string(text))
	return nil
}

// Credential is a password, given in place, in a file or in an environment
// variable. After loading, Password holds it whichever way it came.
type Credential struct {
	Password     Secret `toml:"password"`
	PasswordFile string `toml:"password_file"`
	PasswordEnv  string `toml:"password_env"`
}

// credential resolves the password of the table at path, and requires one.
func (c *checker) credential(table string, cred *Credential) {
	if !c.secret(table+".password", &cred.Password, cred.PasswordFile, cred.PasswordEnv) {
		c.fail(table, "has no password; add password, password_file or password_env")
	}
}

// secret fills in *s from the key's _file or _env twin, if one is given. It
// reports whether the secret was given in any of the three ways.
func (c *checker) secret(key string, s *Secret, file, env string) bool {
	switch {
	case s.IsSet() && file != "":
		c.fail(key+"_file", "is set beside %s; keep one of them", key)
	case env != "" && (s.IsSet() || file != ""):
		c.fail(key+"_env", "is set beside %s or %[1]s_file; keep one of them", key)
	case file == "" && env == "":
		return s.IsSet()
	case c.skipSecrets:
	case file != "":
		*s = c.secretFile(key+"_file", file)
	default:
		// An empty value is more often a failed substitution than a wish for no password.
		if *s = NewSecret(os.Getenv(env)); s.Reveal() == "" {
			c.fail(key+"_env", "the environment variable %s is not set, or is empty", env)
		}
	}
	return true
}

func (c *checker) secretFile(key, file string) Secret {
	text, err := readText(c.abs(file))
	value := strings.TrimRight(string(text), "\r\n")
	switch {
	case err != nil:
		c.fail(key, "%v", err)
	case value == "":
		c.fail(key, "%s is empty", file)
	case strings.ContainsAny(value, "\r\n"):
		c.fail(key, "%s has several lines; it must hold the secret alone", file)
	}
	return NewSecret(value)
}
