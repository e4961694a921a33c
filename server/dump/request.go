package dump

import (
	"bytes"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// Flags are the bits of a dump command.
type Flags uint16

// The flags that change what is sent.
const (
	NonBlocking Flags = 0x1 // end with an EOF packet instead of waiting
	HeartbeatV2 Flags = 0x2
)

// Request is a dump command, with what the session set before it.
type Request struct {
	Flags    Flags
	ServerID binlog.ServerID
	Start    binlog.Position // an empty name means the oldest file needed
	ByGTID   bool
	Have     gtid.Set // the reader's GTIDs, which are skipped

	Checksum     string        // @source_binlog_checksum; "" if the reader knows of no checksums
	Heartbeat    time.Duration // 0 for none
	WriteTimeout time.Duration // the session's net_write_timeout; 0 for the default
	// Mirror is @relay_mirror, which another relay sets: the fingerprint of
	// the file that it asks for, or "any".
	Mirror string

	// Progress, if set, is kept up to date.
	Progress *Progress

	// User decides the filter.
	User string
	// IsMysqld is set for a MySQL replica. Unlike other readers, it is known to drop
	// part of a transaction when told to, and to ignore a heartbeat that it did not need.
	IsMysqld bool
	// MariaDB is set for a reader that says it is one.
	MariaDB bool

	// counted is set if the position asked for may be a count of filtered
	// bytes, which is no event's offset. Start is then at or near it.
	counted bool
	asked   binlog.Position
}

// ParseRequest reads a COM_BINLOG_DUMP or COM_BINLOG_DUMP_GTID packet, command
// byte first. Its errors are *mysql.MyError.
func ParseRequest(packet []byte) (Request, error) {
	c := binlog.Cursor{Rest: packet}
	req := Request{ByGTID: byte(c.Uint(1)) == mysql.COM_BINLOG_DUMP_GTID}
	if !req.ByGTID {
		req.Start.Offset = binlog.Offset(c.Uint(4))
	}
	req.Flags, req.ServerID = Flags(c.Uint(2)), binlog.ServerID(c.Uint(4))
	name, set := c.Rest, []byte(nil)
	if req.ByGTID {
		name = c.Bytes(int(c.Uint(4)))
		req.Start.Offset = binlog.Offset(c.Uint(8))
		set = c.Bytes(int(c.Uint(4))) // clients send it whatever their flags say
	}
	if c.Short {
		return Request{}, mysql.NewDefaultError(mysql.ER_MALFORMED_PACKET)
	}
	name, _, _ = bytes.Cut(name, []byte{0}) // some clients pad it
	req.Start.File = string(name)
	if len(set) > 0 {
		var err error
		if req.Have, err = gtid.Decode(set); err != nil {
			return Request{}, mysql.NewDefaultError(mysql.ER_MALFORMED_GTID_SET_ENCODING)
		}
	}
	return req, nil
}

// blocks reports whether the reader waits at the end of the log.
func (r *Request) blocks() bool { return r.Flags&NonBlocking == 0 && r.ServerID != 0 }

// declaredFormat is what the reader goes by until a format description has come.
func (r *Request) declaredFormat() *binlog.Format {
	return &binlog.Format{Checksum: strings.EqualFold(r.Checksum, "CRC32")}
}
