package login

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/vfs"
)

// The self-signed pair, in the data folder. Clients may take the certificate as their CA.
const (
	certFile = "server-cert.pem"
	keyFile  = "server-key.pem"
)

// TLSConfig loads the configured certificate, or else the self-signed one in
// dataDir, which it makes the first time.
func TLSConfig(settings conf.Server, dataDir string) (*tls.Config, error) {
	cert, key := settings.Cert, settings.Key
	if cert == "" {
		cert, key = filepath.Join(dataDir, certFile), filepath.Join(dataDir, keyFile)
		if _, err := os.Stat(cert); errors.Is(err, fs.ErrNotExist) {
			if err := selfSign(cert, key); err != nil {
				return nil, fmt.Errorf("make a self-signed certificate: %w", err)
			}
		}
	}
	pair, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("load the certificate %s and its key %s: %w", cert, key, err)
	}
	cfg := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if settings.Cert == "" && !settings.RequireTLS {
		admitOldClients(cfg)
	}
	return cfg, nil
}

// admitOldClients lets in those that know no elliptic curves, or nothing newer
// than TLS 1.1, as many builds of MySQL 5.7 do. They try TLS unasked and do not
// fall back. It is weak, so it is only for where plain text is admitted too.
func admitOldClients(cfg *tls.Config) {
	cfg.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		anyName := *hello
		anyName.ServerName = ""
		if anyName.SupportsCertificate(&cfg.Certificates[0]) == nil {
			return cfg, nil
		}
		return oldClientConfig()
	}
}

// oldClientConfig has a key of its own, made at first need since that takes a while.
var oldClientConfig = sync.OnceValues(func() (*tls.Config, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	cert, err := certify(key)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}},
		MinVersion:   tls.VersionTLS10,
		CipherSuites: []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA}, //nolint:gosec // see admitOldClients
	}, err
})

// selfSign writes the certificate last, so that a crash leaves none without its key.
func selfSign(certPath, keyPath string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	cert, err := certify(key)
	if err != nil {
		return err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := writePEM(keyPath, "PRIVATE KEY", encodedKey); err != nil {
		return err
	}
	return writePEM(certPath, "CERTIFICATE", cert)
}

func certify(key crypto.Signer) ([]byte, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "MySQL relay, self-signed"},
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Now().AddDate(20, 0, 0),
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	return x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
}

func writePEM(path, kind string, der []byte) error {
	return vfs.Replace(vfs.OS, path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func describe(state tls.ConnectionState) (version, cipher string) {
	return strings.Replace(tls.VersionName(state.Version), " ", "v", 1), tls.CipherSuiteName(state.CipherSuite)
}
