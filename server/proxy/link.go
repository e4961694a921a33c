// Package proxy passes a client's commands to the primary, and streams the
// replies back packet by packet.
package proxy

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/wire"
)

const (
	readSize = 64 << 10
	// headSize is the most of a packet that is waited for before any of it is passed on.
	headSize = readSize - wire.HeaderSize
)

// ErrRefused says that the primary answered with an error, which the client has been sent.
var ErrRefused = errors.New("the primary refused the command")

var errProtocol = errors.New("the primary's reply is malformed")

// Primary is a connection to the primary that has logged in. Like the client's
// own, it must be without DEPRECATE_EOF, SESSION_TRACK, QUERY_ATTRIBUTES and
// LOCAL_FILES; and without MULTI_STATEMENTS, so that a command is the one
// statement that it seems to be.
type Primary interface {
	// Query runs a statement of the relay's own, with a small result.
	Query(statement string) ([][]string, error)
	Packets() *wire.Conn
	// Quit says goodbye and closes. Close just closes, and may run beside any other call.
	Quit()
	Close()
}

// Capabilities picks those of a client's that change what statements do, for the primary to have too.
func Capabilities(client uint32) []uint32 {
	return slices.DeleteFunc(
		[]uint32{mysql.CLIENT_FOUND_ROWS, mysql.CLIENT_IGNORE_SPACE, mysql.CLIENT_MULTI_RESULTS, mysql.CLIENT_PS_MULTI_RESULTS},
		func(capability uint32) bool { return client&capability == 0 })
}

// Link is one client's connection to the primary.
type Link struct {
	Primary
	// Status holds the primary's latest SERVER_STATUS flags.
	Status uint16
	// Vet, if set, is called when a result has begun to arrive. An error from it
	// keeps the result from the client.
	Vet func() error

	primary, client *wire.Conn
	more            uint16 // added to every status of the current reply
}

// NewLink joins two connections. The client has been told status so far.
func NewLink(primary Primary, client *wire.Conn, status uint16) *Link {
	l := &Link{Primary: primary, Status: status, primary: primary.Packets(), client: client}
	l.primary.SetReadSize(readSize)
	return l
}

// Forward sends a command and passes on the whole reply. With more, the client
// is told that a further result follows. After any error but ErrRefused the
// link is unusable.
func (l *Link) Forward(command []byte, more bool) error {
	if l.more = 0; more {
		l.more = mysql.SERVER_MORE_RESULTS_EXISTS
	}
	if err := l.primary.Command(command); err != nil {
		return err
	}
	switch command[0] {
	case mysql.COM_STMT_CLOSE, mysql.COM_STMT_SEND_LONG_DATA:
		return nil
	case mysql.COM_STMT_PREPARE:
		return l.passPrepared()
	case mysql.COM_FIELD_LIST, mysql.COM_STMT_FETCH:
		if _, err := l.first(); err != nil {
			return err
		}
		return l.passUntilEOF()
	}
	for { // a procedure may return several results
		if err := l.passResult(); err != nil || l.Status&mysql.SERVER_MORE_RESULTS_EXISTS == 0 {
			return err
		}
	}
}

func (l *Link) passResult() error {
	packet, err := l.first()
	if err != nil {
		return err
	}
	switch packet[0] {
	case mysql.OK_HEADER:
		c := binlog.Cursor{Rest: packet[1:]}
		c.Packed() // affected rows
		c.Packed() // last insert id
		return l.passStatus(c.Bytes(2))
	case mysql.LocalInFile_HEADER:
		return errProtocol
	}
	if err := l.pass(); err != nil { // the number of columns
		return err
	}
	if err := l.passUntilEOF(); err != nil || l.Status&mysql.SERVER_STATUS_CURSOR_EXISTS != 0 {
		return err
	}
	return l.passUntilEOF()
}

func (l *Link) passPrepared() error {
	packet, err := l.first()
	if err != nil {
		return err
	}
	c := binlog.Cursor{Rest: packet}
	c.Bytes(5) // OK and the statement's id
	columns, parameters := c.Uint(2), c.Uint(2)
	if c.Short {
		return errProtocol
	}
	err = l.pass()
	for _, count := range []uint64{parameters, columns} {
		if count > 0 && err == nil {
			err = l.passUntilEOF()
		}
	}
	return err
}

func (l *Link) passUntilEOF() error {
	for {
		packet, err := l.next()
		if err != nil {
			return err
		}
		if wire.IsEOF(packet) {
			return l.passStatus(packet[min(3, len(packet)):])
		}
		if err := l.pass(); err != nil {
			return err
		}
	}
}

// passStatus passes on an OK or EOF packet, of whose head status is a part.
func (l *Link) passStatus(status []byte) error {
	if len(status) < 2 {
		return errProtocol
	}
	l.Status = binary.LittleEndian.Uint16(status)
	binary.LittleEndian.PutUint16(status, l.Status|l.more)
	return l.pass()
}

// first is next for the packet that begins a result. The primary has judged the
// statement's rights by then, so no grant can slip in between that and Vet.
func (l *Link) first() ([]byte, error) {
	if l.Vet != nil {
		if _, err := l.await(); err != nil {
			return nil, err
		}
		if err := l.Vet(); err != nil {
			return nil, err
		}
	}
	return l.next()
}

// next returns the head of the next packet, or passes on an error packet.
func (l *Link) next() ([]byte, error) {
	head, err := l.await()
	switch {
	case err != nil:
		return nil, err
	case len(head) == 0:
		return nil, errProtocol
	case head[0] != mysql.ERR_HEADER:
		return head, nil
	}
	return nil, cmp.Or(l.pass(), ErrRefused)
}

// await lets the client have what is buffered before it waits for the primary.
func (l *Link) await() (head []byte, err error) {
	if !l.primary.Ready() {
		if err := l.client.Flush(); err != nil {
			return nil, err
		}
	}
	size, err := l.primary.NextSize()
	if err != nil {
		return nil, err
	}
	return l.primary.Peek(min(size, headSize))
}

// pass moves the packet whose head has come to the client, in all its parts.
func (l *Link) pass() (err error) {
	for size := wire.MaxPart; size == wire.MaxPart; {
		if size, err = l.primary.PassPart(l.client); err != nil {
			// Anything more would be taken for the rest of this row.
			return errors.Join(fmt.Errorf("inside a row: %w", err), l.client.Close())
		}
	}
	return nil
}
