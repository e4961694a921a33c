package events

import (
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
)

// integration/admin compares the common kinds with a real server's words. These are hard to make one write.
func TestRareKinds(t *testing.T) {
	format := &binlog.Format{}
	for _, tc := range []struct {
		kind       binlog.Kind
		body, want string
	}{
		{binlog.KindIncident, "\x01\x00\x04lost", "#1 (LOST_EVENTS): lost"},
		{binlog.KindDeleteFile, "\x07\x00\x00\x00", ";file_id=7"},
		{binlog.KindAppendBlock, "\x07\x00\x00\x00abc", ";file_id=7;block_len=3"},
		{binlog.KindStop, "", ""},
	} {
		e := format.AppendEvent(nil, binlog.Header{Kind: tc.kind}, []byte(tc.body))
		if got, err := newDescriber(format).appendInfo(nil, format, e); err != nil || string(got) != tc.want {
			t.Errorf("%v: got %q, %v", tc.kind, got, err)
		}
	}
}

func FuzzInfo(f *testing.F) {
	for kind := range binlog.KindTaggedGTID + 1 {
		f.Add(byte(kind), make([]byte, 50))
	}
	f.Add(byte(binlog.KindUserVar), []byte("\x01\x00\x00\x00a\x00\x04\x21\x00\x00\x00\x04\x00\x00\x00\x04\x02\x8c\x32"))
	f.Fuzz(func(_ *testing.T, kind byte, body []byte) {
		format := &binlog.Format{}
		_, _ = newDescriber(format).appendInfo(nil, format, format.AppendEvent(nil, binlog.Header{Kind: binlog.Kind(kind)}, body))
	})
}
