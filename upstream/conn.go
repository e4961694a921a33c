package upstream

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/wire"
)

// Conn is a logged-in connection to a primary. It has no deadline but those of
// Query, and is closed when the context given to Connect ends.
type Conn struct {
	*client.Conn
	// QueryTimeout, if set, replaces the few seconds that Query waits.
	QueryTimeout time.Duration

	socket *socket
	stop   func() bool
}

// Close closes the connection.
func (c *Conn) Close() {
	c.stop()
	_ = c.socket.Close()
}

// Quit says goodbye first, so that the server logs no aborted connection.
func (c *Conn) Quit() {
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	_ = c.Conn.Quit()
	c.Close()
}

// Query runs a statement with a small result, and returns its rows as text.
func (c *Conn) Query(statement string) (rows [][]string, err error) {
	defer recoverProtocol(&err)
	_ = c.socket.SetDeadline(time.Now().Add(cmp.Or(c.QueryTimeout, silenceTimeout))) // a closed socket fails the query
	defer func() { _ = c.socket.SetDeadline(time.Time{}) }()
	result, err := c.Execute(statement)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", statement, err)
	}
	defer result.Close()
	if result.Resultset != nil {
		for _, values := range result.Values {
			row := make([]string, len(values))
			for i, value := range values {
				if row[i] = string(value.AsString()); value.Type != mysql.FieldValueTypeString && value.Type != mysql.FieldValueTypeNull {
					row[i] = value.String()
				}
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// row runs a statement that yields a row of at least n columns.
func (c *Conn) row(statement string, n int) ([]string, error) {
	rows, err := c.Query(statement)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || len(rows[0]) < n {
		return nil, fmt.Errorf("%s: the server gave no answer", statement)
	}
	return rows[0], nil
}

// fileEnds runs a statement whose rows begin with a file's name and size.
func (c *Conn) fileEnds(statement string) (files []binlog.Position, _ error) {
	rows, err := c.Query(statement)
	for _, row := range rows {
		if len(row) >= 2 {
			size, _ := strconv.ParseInt(row[1], 10, 64)
			files = append(files, binlog.Position{File: row[0], Offset: binlog.Offset(size)})
		}
	}
	return files, err
}

// Packets returns the connection as bare packets. Call it between commands,
// when the client library's buffer is empty.
func (c *Conn) Packets() *wire.Conn {
	packets := wire.NewConn(c.Conn.Conn.Conn)
	switch c.Compression {
	case mysql.MYSQL_COMPRESS_ZLIB:
		packets.Compress(wire.Zlib())
	case mysql.MYSQL_COMPRESS_ZSTD:
		packets.Compress(wire.Zstd(1)) // the relay sends next to nothing
	}
	return packets
}

// parseError reads an ERR packet.
func parseError(packet []byte) *mysql.MyError {
	c := binlog.Cursor{Rest: packet[1:]}
	e := &mysql.MyError{Code: uint16(c.Uint(2)), State: mysql.DEFAULT_MYSQL_STATE}
	if len(c.Rest) > 5 && c.Rest[0] == '#' {
		e.State = string(c.Bytes(6)[1:])
	}
	e.Message = string(c.Rest)
	return e
}

// recoverProtocol turns the client library's panics on malformed replies into errors.
func recoverProtocol(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the server's reply is malformed: %v", p)
	}
}
