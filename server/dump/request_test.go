package dump

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
)

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte("\x12\x04\x00\x00\x00\x02\x00\x07\x00\x00\x00binlog.000001\x00"))
	f.Add(binlogtest.Range(1, 1, 5).AppendEncoded([]byte("\x1e\x00\x00\x07\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x00\x30\x00\x00\x00")))
	f.Add([]byte("\x1e\x00\x00\x07\x00\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		req, err := ParseRequest(packet)
		if _, forClient := errors.AsType[*mysql.MyError](err); err != nil && !forClient {
			t.Fatalf("%v has no error number", err)
		}
		if strings.Contains(req.Start.File, "\x00") {
			t.Fatalf("the name is %q", req.Start.File)
		}
	})
}
