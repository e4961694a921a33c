// Package login is the server's side of MySQL's handshake: greeting, TLS, and
// the check of a password.
//
// The relay holds clear passwords, so it can check the scramble of either
// mysql_native_password or caching_sha2_password, whichever the client speaks.
// No password ever crosses the link, and no RSA key or cache is needed.
package login

import (
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/server/result"
)

const (
	// maxPacket leaves room for MySQL's 64 KiB of connection attributes.
	maxPacket = 68 << 10
	nonceSize = 20

	erSecureTransportRequired = 3159
)

// offered leaves out DEPRECATE_EOF, SESSION_TRACK and QUERY_ATTRIBUTES, so that
// every client gets the same packets and the primary's can be passed on as they are.
const offered = mysql.CLIENT_LONG_PASSWORD | mysql.CLIENT_FOUND_ROWS | mysql.CLIENT_LONG_FLAG |
	mysql.CLIENT_CONNECT_WITH_DB | mysql.CLIENT_IGNORE_SPACE | mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_INTERACTIVE |
	mysql.CLIENT_SSL | mysql.CLIENT_TRANSACTIONS | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_MULTI_STATEMENTS |
	mysql.CLIENT_MULTI_RESULTS | mysql.CLIENT_PS_MULTI_RESULTS | mysql.CLIENT_PLUGIN_AUTH | mysql.CLIENT_CONNECT_ATTRS |
	mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA | mysql.CLIENT_COMPRESS | mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM

// ErrTLS marks a login that failed while TLS was being set up.
var ErrTLS = errors.New("the TLS handshake failed")

// Handshake is one login, from the server's side.
type Handshake struct {
	ConnectionID uint32
	Version      string
	Host         string // the client's, for the refusal
	TLS          *tls.Config
	RequireTLS   bool
	// Password returns a user's password, and whether the user exists.
	Password func(user string) (string, bool)
}

// Client is what a client said of itself.
type Client struct {
	User, Database string
	Capabilities   uint32
	Collation      uint8
	ZstdLevel      int
	// Program and IsReplica come from the connection attributes.
	Program   string
	IsReplica bool
	// HasChannel is set for a MySQL server, as opposed to other readers of the log.
	HasChannel bool
	// TLSVersion and TLSCipher are in MySQL's spelling, and empty without TLS.
	TLSVersion, TLSCipher string
}

// Codec returns the compression that the client asked for, or nil. Like MySQL,
// the relay takes zlib when a client offers both.
func (c *Client) Codec() wire.Codec {
	switch {
	case c.Capabilities&mysql.CLIENT_COMPRESS != 0:
		return wire.Zlib()
	case c.Capabilities&mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM != 0:
		return wire.Zstd(c.ZstdLevel)
	}
	return nil
}

// Compression returns the name of the Codec, or "".
func (c *Client) Compression() string {
	if codec := c.Codec(); codec != nil {
		return codec.String()
	}
	return ""
}

// Refuse sends an error in place of the greeting. No SQL state goes with it,
// since the client has not yet said that it understands one.
func Refuse(conn *wire.Conn, refusal *mysql.MyError) error {
	head := binary.LittleEndian.AppendUint16([]byte{mysql.ERR_HEADER}, refusal.Code)
	return errors.Join(conn.WritePacket(head, []byte(refusal.Message)), conn.Flush())
}

// Run takes conn up to the final OK, which is the caller's to send, as is an
// error that is a *mysql.MyError. The caller also sets the deadline.
func (h *Handshake) Run(conn *wire.Conn) (Client, error) {
	nonce := []byte(rand.Text()[:nonceSize]) // printable, since some clients stop at a NUL
	packet, err := exchange(conn, h.greeting(nonce))
	if err != nil {
		return Client{}, err
	}
	var secured *tls.Conn
	if asksForTLS(packet) {
		conn.Upgrade(func(socket net.Conn) net.Conn {
			secured = tls.Server(socket, h.TLS)
			return secured
		})
		if err := secured.Handshake(); err != nil {
			return Client{}, fmt.Errorf("%w: %w", ErrTLS, err)
		}
		if packet, err = conn.ReadPacket(maxPacket); err != nil {
			return Client{}, err
		}
	}
	r, err := parseResponse(packet)
	if err != nil {
		return Client{}, err
	}
	if secured != nil {
		r.TLSVersion, r.TLSCipher = describe(secured.ConnectionState())
	} else if h.RequireTLS {
		return r.Client, mysql.NewError(erSecureTransportRequired,
			"Connections using insecure transport are prohibited while require_tls is set on the relay.")
	}
	return r.Client, h.authenticate(conn, r, nonce)
}

// greeting names the native plugin, the only one that clients of every age know.
func (h *Handshake) greeting(nonce []byte) []byte {
	const protocolVersion = 10
	b := append([]byte{protocolVersion}, h.Version+"\x00"...)
	b = binary.LittleEndian.AppendUint32(b, h.ConnectionID)
	b = append(append(b, nonce[:8]...), 0)
	b = binary.LittleEndian.AppendUint16(b, uint16(offered&0xffff))
	b = binary.LittleEndian.AppendUint16(append(b, result.CollationUTF8), mysql.SERVER_STATUS_AUTOCOMMIT)
	b = binary.LittleEndian.AppendUint16(b, uint16(offered>>16))
	b = append(append(b, nonceSize+1), make([]byte, 10)...)
	return append(append(b, nonce[8:]...), "\x00"+mysql.AUTH_NATIVE_PASSWORD+"\x00"...)
}

// authenticate takes the same steps whether or not the user exists.
func (h *Handshake) authenticate(conn *wire.Conn, r response, nonce []byte) (err error) {
	plugin, scramble := mysql.AUTH_NATIVE_PASSWORD, mysql.CalcNativePassword
	if r.plugin == mysql.AUTH_CACHING_SHA2_PASSWORD || r.plugin == mysql.AUTH_SHA256_PASSWORD {
		plugin, scramble = mysql.AUTH_CACHING_SHA2_PASSWORD, mysql.CalcCachingSha2Password
	}
	// A client whose plugin is not the greeting's sends nothing, and waits to be asked.
	proof := r.proof
	if r.Capabilities&mysql.CLIENT_PLUGIN_AUTH != 0 && (r.plugin != plugin || len(proof) <= 1) {
		request := append([]byte{mysql.EOF_HEADER}, plugin+"\x00"+string(nonce)+"\x00"...)
		if proof, err = exchange(conn, request); err != nil {
			return err
		}
	}
	if string(proof) == "\x00" { // how caching_sha2 says "no password"
		proof = nil
	}

	password, exists := h.Password(r.User)
	if !exists {
		password = string(nonce)
	}
	if matches := subtle.ConstantTimeCompare(proof, scramble(nonce, []byte(password))) == 1; !matches || !exists {
		used := "YES"
		if len(proof) == 0 {
			used = "NO"
		}
		return result.Errorf(mysql.ER_ACCESS_DENIED_ERROR, "Access denied for user '%.48s'@'%s' (using password: %s)", r.User, h.Host, used)
	}
	if plugin == mysql.AUTH_CACHING_SHA2_PASSWORD && len(proof) > 0 {
		return conn.WritePacket([]byte{mysql.MORE_DATE_HEADER, mysql.CACHE_SHA2_FAST_AUTH})
	}
	return nil
}

func exchange(conn *wire.Conn, request []byte) ([]byte, error) {
	if err := conn.WritePacket(request); err != nil {
		return nil, err
	}
	if err := conn.Flush(); err != nil {
		return nil, err
	}
	return conn.ReadPacket(maxPacket)
}
