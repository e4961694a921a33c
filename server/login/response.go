package login

import (
	"bytes"
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
)

const (
	// fixedPartSize covers the capabilities, packet limit, collation and filler.
	fixedPartSize = 32
	maxNameSize   = 256
)

// response is the client's answer to the greeting.
type response struct {
	Client

	plugin string
	proof  []byte // valid until the next read
}

func asksForTLS(packet []byte) bool {
	return len(packet) >= 4 && binary.LittleEndian.Uint32(packet)&mysql.CLIENT_SSL != 0
}

func parseResponse(packet []byte) (response, error) {
	c := binlog.Cursor{Rest: packet}
	r := response{plugin: mysql.AUTH_NATIVE_PASSWORD}
	r.Capabilities = uint32(c.Uint(4)) & offered
	has := func(capability uint32) bool { return r.Capabilities&capability != 0 }
	c.Bytes(4)
	r.Collation = uint8(c.Uint(1))
	c.Bytes(fixedPartSize - 9)
	r.User = name(&c)
	if has(mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) {
		r.proof = c.Counted()
	} else {
		r.proof = c.Bytes(int(c.Uint(1)))
	}
	// Some clients announce the fields from here on, and then leave them out.
	if has(mysql.CLIENT_CONNECT_WITH_DB) && len(c.Rest) > 0 {
		r.Database = name(&c)
	}
	if has(mysql.CLIENT_PLUGIN_AUTH) && len(c.Rest) > 0 {
		r.plugin = name(&c)
	}
	if has(mysql.CLIENT_CONNECT_ATTRS) && len(c.Rest) > 0 {
		r.readAttributes(binlog.Cursor{Rest: c.Counted()})
	}
	if has(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM) && len(c.Rest) > 0 {
		r.ZstdLevel = int(c.Uint(1))
	}
	if c.Short || !has(mysql.CLIENT_PROTOCOL_41) || !has(mysql.CLIENT_SECURE_CONNECTION) {
		return response{}, mysql.NewDefaultError(mysql.ER_HANDSHAKE_ERROR)
	}
	return r, nil
}

func (r *response) readAttributes(c binlog.Cursor) {
	for len(c.Rest) > 0 && !c.Short {
		key, value := c.Counted(), c.Counted()
		switch value = value[:min(len(value), maxNameSize)]; string(key) {
		case "_client_role":
			r.IsReplica = string(value) == "binary_log_listener"
		case "_client_replication_channel_name":
			r.HasChannel = true
		case "program_name":
			r.Program = string(value)
		}
	}
}

// name reads up to a NUL, or to the end.
func name(c *binlog.Cursor) string {
	text, rest, _ := bytes.Cut(c.Rest, []byte{0})
	if c.Rest = rest; len(text) > maxNameSize {
		c.Short = true
		return ""
	}
	return string(text)
}
