// Package wire frames the packets of MySQL's protocol, for both directions:
// three bytes of length, a sequence number, and the payload. A payload of
// MaxPart bytes or more is sent in parts, the last of them shorter.
package wire

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	// HeaderSize is the length of a packet's header.
	HeaderSize = 4
	// MaxPart is the most that one packet carries.
	MaxPart = 1<<24 - 1

	defaultReadSize = 512
)

// Conn is a connection that carries packets. It belongs to one goroutine;
// only Close, Sent, AwaitHangUp and WriteAside may be called beside it.
type Conn struct {
	// ReadTimeout and WriteTimeout bound each wait for the peer; 0 leaves the
	// socket's deadline alone.
	ReadTimeout, WriteTimeout time.Duration

	socket   net.Conn
	sequence uint8
	frames   *frames // the top layer of socket, if the protocol is compressed

	bare     net.Conn // socket without its layers
	hurrier  *hurrier // the lowest layer, if the socket allows one
	hurrying bool

	readSize int
	in       []byte // received; in[taken:] is unread
	taken    int

	pooled *[writeSize]byte
	out    []byte // framed and not yet sent
	sent   atomic.Int64
	failed error // of a write, after which the peer may stand inside a packet
}

// NewConn returns a Conn that holds little memory while it is idle.
func NewConn(socket net.Conn) *Conn {
	c := &Conn{socket: socket, bare: socket, readSize: defaultReadSize}
	if tcp, ok := socket.(*net.TCPConn); ok {
		if h, err := newHurrier(tcp); err == nil {
			c.socket, c.hurrier = h, h
		}
	}
	return c
}

// SetReadSize sets how much one read may take from the socket.
func (c *Conn) SetReadSize(n int) { c.readSize = n }

// Socket returns the connection underneath: TCP, with any TLS and compression.
func (c *Conn) Socket() net.Conn { return c.socket }

// Close closes the socket, which ends any read or write.
func (c *Conn) Close() error { return c.socket.Close() }

// Sent counts the bytes of the packets sent so far, before any compression.
func (c *Conn) Sent() int64 { return c.sent.Load() }

// Sequence is the number of the next packet.
func (c *Conn) Sequence() uint8 { return c.sequence }

// SetSequence sets the number of the next packet. Each command starts at 0.
func (c *Conn) SetSequence(n uint8) {
	if c.sequence = n; c.frames != nil {
		c.frames.sequence = n
	}
}

// Command sends the first packet of an exchange.
func (c *Conn) Command(payload []byte) error {
	c.SetSequence(0)
	if err := c.WritePacket(payload); err != nil {
		return err
	}
	return c.Flush()
}

// Upgrade puts a layer such as TLS under the packets. Bytes that have arrived
// but were not read yet go to that layer.
func (c *Conn) Upgrade(layer func(net.Conn) net.Conn) {
	c.socket = layer(Unread(c.socket, c.in[c.taken:]))
	c.in, c.taken = nil, 0
}

// Unread returns a connection that yields head, then what socket receives.
func Unread(socket net.Conn, head []byte) net.Conn {
	if len(head) == 0 {
		return socket
	}
	return &unread{socket, io.MultiReader(bytes.NewReader(head), socket)}
}

type unread struct {
	net.Conn
	all io.Reader
}

func (u *unread) Read(b []byte) (int, error) { return u.all.Read(b) }

// AwaitHangUp discards what the peer sends until it leaves, or until a read
// deadline passes. Replicas send nothing that matters during a dump.
func (c *Conn) AwaitHangUp() error {
	// Below the layers, which would answer or renumber what is being sent.
	var discard [64]byte
	for {
		if _, err := c.bare.Read(discard[:]); err != nil {
			return err
		}
	}
}
