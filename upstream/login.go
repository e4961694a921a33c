package upstream

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/wire"
)

const (
	// connectTimeout bounds dialling and logging in together.
	connectTimeout = 5 * time.Second
	// silenceTimeout is how long a primary may say nothing, heartbeats included.
	silenceTimeout = 10 * time.Second
	maxGreeting    = 4 << 10
)

// Connect logs in at address, with TLS as cfg demands.
func Connect(ctx context.Context, cfg *conf.Upstream, address string, account conf.Account, options ...client.Option) (*Conn, error) {
	host, _, _ := net.SplitHostPort(address) // conf has checked it
	tlsConfig, err := cfg.TLSConfig(host)
	if err != nil {
		return nil, err
	}
	attempt := login{address: address, account: account, tls: tlsConfig, tlsOptional: cfg.TLS == conf.TLSPreferred, options: options}
	conn, err := attempt.run(ctx)
	// Old servers offer only versions of TLS that are no longer spoken.
	if attempt.tlsOptional && attempt.tlsRefused(err) {
		attempt.tls = nil
		conn, err = attempt.run(ctx)
	}
	switch denied, ok := errors.AsType[*mysql.MyError](err); {
	case ok && denied.Code == mysql.ER_ACCESS_DENIED_ERROR:
		return nil, fmt.Errorf("%w; check the user, its password, and that its account admits this host", denied)
	case ok && denied.Code == mysql.ER_PLUGIN_IS_NOT_LOADED:
		return nil, fmt.Errorf("%w; MySQL also says this of a user that does not exist, so check the name, then the account's plugin", denied)
	}
	return conn, err
}

type login struct {
	address     string
	account     conf.Account
	tls         *tls.Config
	tlsOptional bool
	options     []client.Option

	tlsBegun, tlsAgreed bool
}

func (l *login) tlsRefused(err error) bool {
	timeout, _ := errors.AsType[net.Error](err)
	return err != nil && l.tlsBegun && !l.tlsAgreed && (timeout == nil || !timeout.Timeout())
}

func (l *login) run(ctx context.Context) (_ *Conn, err error) {
	deadline := time.Now().Add(connectTimeout)
	socket, err := dial(ctx, l.address, deadline)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, stop: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	defer recoverProtocol(&err)
	_ = socket.SetDeadline(deadline) // a closed socket fails the read below

	greeting, offersTLS, err := readGreeting(socket)
	if err != nil {
		return nil, err
	}
	if l.tls != nil && !offersTLS && !l.tlsOptional {
		return nil, errors.New(`the server offers no TLS: enable it there, or set upstream.tls = "preferred"`)
	}
	dialled := func(context.Context, string, string) (net.Conn, error) { return wire.Unread(socket, greeting), nil }
	setUp := func(conn *client.Conn) error {
		conn.SetAttributes(map[string]string{"program_name": "relay"})
		if l.tlsBegun = l.tls != nil && offersTLS; l.tlsBegun {
			conn.SetTLSConfig(l.observedTLS())
		}
		return nil
	}
	c.Conn, err = client.ConnectWithDialer(ctx, "tcp", l.address, l.account.User, l.account.Password.Reveal(), "", dialled, append([]client.Option{setUp}, l.options...)...)
	if err != nil {
		return nil, fmt.Errorf("logging in: %w", err)
	}
	return c, socket.SetDeadline(time.Time{})
}

// observedTLS notes when the handshake has got as far as the server's certificate.
func (l *login) observedTLS() *tls.Config {
	cfg := l.tls.Clone()
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		if l.tlsAgreed = true; l.tls.VerifyConnection != nil {
			return l.tls.VerifyConnection(state)
		}
		return nil
	}
	return cfg
}

// readGreeting looks at the server's first packet, and returns it for the
// client library to read again.
func readGreeting(socket net.Conn) (packet []byte, offersTLS bool, err error) {
	payload, err := wire.NewConn(socket).ReadPacket(maxGreeting)
	if errors.Is(err, wire.ErrTooLarge) || errors.Is(err, wire.ErrOutOfOrder) || err == nil && len(payload) == 0 {
		return nil, false, errors.New("what answers there is not a MySQL server: check the port")
	}
	if err != nil {
		return nil, false, fmt.Errorf("waiting for the server's greeting: %w", err)
	}
	if payload[0] == mysql.ERR_HEADER {
		return nil, false, parseError(payload)
	}
	const beforeCapabilities = 4 + 8 + 1 // connection id, start of the nonce, filler
	version, rest, _ := strings.Cut(string(payload[1:]), "\x00")
	if len(rest) >= beforeCapabilities+2 {
		offersTLS = uint32(binary.LittleEndian.Uint16([]byte(rest[beforeCapabilities:])))&mysql.CLIENT_SSL != 0
	}
	packet = append(make([]byte, wire.HeaderSize), payload...)
	wire.PutHeader(packet, len(payload), 0)
	return packet, offersTLS, binlog.CheckFlavour(version)
}
