package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"
	"time"
)

// securePair returns the two ends of a TLS connection over TCP.
func securePair(t *testing.T) (server, client *Conn) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(err)
	template := &x509.Certificate{DNSNames: []string{"relay"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(err)
	certificate, err := x509.ParseCertificate(der)
	check(err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	far, err := listener.Accept()
	check(err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })

	server, client = NewConn(far), NewConn(near)
	server.Upgrade(func(c net.Conn) net.Conn {
		return tls.Server(c, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}})
	})
	client.Upgrade(func(c net.Conn) net.Conn { return tls.Client(c, &tls.Config{RootCAs: roots, ServerName: "relay"}) })
	greeted := make(chan error, 1)
	go func() { greeted <- client.Command([]byte("hello")) }()
	_, err = server.ReadPacket(100)
	check(err)
	check(<-greeted)
	return server, client
}

func TestGatheredAndHurriedRecordsKeepTheirOrder(t *testing.T) {
	server, client := securePair(t)
	sizes := []int{1, tlsRecordSize - HeaderSize, tlsRecordSize, 7, writeSize, 20 * writeSize, 3}
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, sizes[i%len(sizes)]) }
	rounds := 3 * len(sizes) // so that each size is hurried once
	sent := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < rounds && err == nil; i++ {
			if i%3 == 0 {
				server.Hurry()
			}
			_, _ = server.WritePacket(payload(i)), server.Flush() // Settle repeats a failure
			err = server.Settle()
		}
		sent <- err
	}()
	for i := range rounds {
		if got, err := client.ReadPacket(MaxPart); err != nil || !bytes.Equal(got, payload(i)) {
			t.Fatalf("payload %d arrives with %d bytes, not %d (%v)", i, len(got), len(payload(i)), err)
		}
	}
	if err := <-sent; err != nil {
		t.Fatal(err)
	}
}

func TestCloseEndsAGatheredWriteThatIsStuck(t *testing.T) {
	server, _ := securePair(t)
	failed := make(chan error)
	go func() {
		var err error
		for payload := make([]byte, writeSize); err == nil; {
			err = server.WritePacket(payload)
		}
		failed <- err
	}()
	for last := int64(-1); last != server.Sent(); time.Sleep(50 * time.Millisecond) {
		last = server.Sent()
	}
	if err := server.Close(); err != nil {
		t.Errorf("Close: %v", err) // after TLS has waited in vain to say goodbye
	}
	<-failed
}
