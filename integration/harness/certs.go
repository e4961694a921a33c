package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certs names the PEM files of a new authority, and of a certificate from it
// that suits a server at Host, under no other name, or a client.
type Certs struct{ CA, Cert, Key string }

// NewCerts writes Certs.
func NewCerts(t T) Certs {
	t.Helper()
	dir := t.TempDir()
	write := func(name, kind string, der []byte, err error) string {
		Check(t, err)
		path := filepath.Join(dir, name)
		Check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	newKey := func() *ecdsa.PrivateKey {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		Check(t, err)
		return key
	}
	from, to := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "test authority"}, NotBefore: from, NotAfter: to,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: Host}, NotBefore: from, NotAfter: to, IPAddresses: []net.IP{net.ParseIP(Host)}}
	caKey, leafKey := newKey(), newKey()

	var certs Certs
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	certs.CA = write("ca.pem", "CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, leafKey.Public(), caKey)
	certs.Cert = write("cert.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(leafKey)
	certs.Key = write("key.pem", "PRIVATE KEY", der, err)
	return certs
}
