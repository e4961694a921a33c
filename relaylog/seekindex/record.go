package seekindex

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/mysql-relay/relay/internal/binlog"
)

// A record is a length (4), a CRC32 (4) and a body.
const recordOverhead = 8

func appendRecord(b, body []byte) []byte {
	b = binary.LittleEndian.AppendUint32(b, uint32(len(body)))
	return append(binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(body)), body...)
}

// nextRecord returns a cursor over the next body, which is Short if there is none.
func nextRecord(c *binlog.Cursor) binlog.Cursor {
	size, sum := c.Uint(4), c.Uint(4)
	body := c.Bytes(int(size))
	return binlog.Cursor{Rest: body, Short: c.Short || uint64(crc32.ChecksumIEEE(body)) != sum}
}
