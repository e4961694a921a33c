package conf

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
)

// TLSMode says how much the relay demands of its link to the primary. The
// modes are those of the mysql client's --ssl-mode.
type TLSMode string

// The modes, from the weakest to the strongest.
const (
	TLSDisabled       TLSMode = "disabled"
	TLSPreferred      TLSMode = "preferred"
	TLSRequired       TLSMode = "required"
	TLSVerifyCA       TLSMode = "verify_ca"
	TLSVerifyIdentity TLSMode = "verify_identity"
)

// UnmarshalText accepts a mode in any case, since MySQL writes them in capitals.
func (m *TLSMode) UnmarshalText(text []byte) error {
	return parseChoice(m, text, TLSDisabled, TLSPreferred, TLSRequired, TLSVerifyCA, TLSVerifyIdentity)
}

func parseChoice[T ~string](to *T, text []byte, choices ...T) error {
	value := T(strings.ToLower(string(text)))
	if slices.Contains(choices, value) {
		*to = value
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return fmt.Errorf("%q is not known; %s", text, suggest(string(value), names))
}

// TLSConfig returns the settings for a connection to host, or nil when TLS is
// disabled. It reads the certificate files anew, so each reconnect sees
// renewed ones. With TLSPreferred, falling back to plain text is up to the caller.
func (u *Upstream) TLSConfig(host string) (*tls.Config, error) {
	if u.TLS == TLSDisabled {
		return nil, nil //nolint:nilnil // no TLS is a valid answer
	}
	cfg := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if u.Cert != "" {
		pair, err := loadPair(u.Cert, u.Key)
		if err != nil {
			return nil, err
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	if u.CA != "" {
		pem, err := os.ReadFile(u.CA)
		if err != nil {
			return nil, fmt.Errorf("read the CA: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", u.CA)
		}
	}
	cfg.InsecureSkipVerify = u.TLS != TLSVerifyIdentity
	if u.TLS == TLSVerifyCA {
		cfg.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, cfg.RootCAs)
		}
	}
	return cfg, nil
}

// verifyChain checks who signed a certificate but not whom it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		opts.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(opts); err != nil {
		return fmt.Errorf("the primary's certificate is not signed by upstream.ca: %w", err)
	}
	return nil
}

func loadPair(cert, key string) (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("load the certificate %s and its key %s: %w", cert, key, err)
	}
	return pair, nil
}
