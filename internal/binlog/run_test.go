package binlog_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
	"github.com/mysql-relay/relay/internal/gtid"
)

func soundRun() (*binlog.Format, []byte) {
	f := binlogtest.NewFile("binlog.000001", 1000, gtid.Set{})
	for n := range gtid.Number(3) {
		f.Transaction(binlogtest.ID(1, n+1), 5, 170)
	}
	return &f.Format, f.Bytes[binlog.FirstOffset:]
}

func requireAsOneByOne(t *testing.T, format *binlog.Format, data []byte) {
	t.Helper()
	want, corrupt := 0, false
	for e := binlog.Event(data); len(e) >= binlog.HeaderSize && binlog.HeaderSize <= e.Size() && e.Size() <= len(e); e = e[e.Size():] {
		if corrupt = format.Verify(e[:e.Size()]) != nil; corrupt {
			break
		}
		want += e.Size()
	}
	b := slices.Clone(data)
	if n, err := format.VerifyRun(b); n != want || (err != nil) != corrupt || !bytes.Equal(b, data) {
		t.Fatalf("got %d, %v; want %d, corrupt %v, and the bytes as they were", n, err, want, corrupt)
	}
}

func TestVerifyRunFindsEveryFlippedBit(t *testing.T) {
	format, data := soundRun()
	for i := range data {
		requireAsOneByOne(t, format, data[:i+1])
		for bit := range 8 {
			data[i] ^= 1 << bit
			requireAsOneByOne(t, format, data)
			data[i] ^= 1 << bit
		}
	}
}

// Its last four bytes are the CRC of the others, but they belong to its header.
func TestVerifyRunRefusesAnEventWithNoRoomForAChecksum(t *testing.T) {
	format, _ := soundRun()
	for size := binlog.HeaderSize; size < binlog.HeaderSize+binlog.ChecksumSize; size++ {
		e := binlog.Header{Kind: binlog.KindXid}.Append(make([]byte, 0, size), size)[:size]
		format.Seal(e)
		requireAsOneByOne(t, format, e)
	}
}

// The same damage in two events, as a stuck bit would do it, does not cancel out.
func TestVerifyRunFindsDamageThatRepeats(t *testing.T) {
	format, data := soundRun()
	for i := range data {
		for j := i % 8; j < i; j += 8 {
			data[i], data[j] = data[i]^1, data[j]^1
			requireAsOneByOne(t, format, data)
			data[i], data[j] = data[i]^1, data[j]^1
		}
	}
}

func FuzzVerifyRun(f *testing.F) {
	format, data := soundRun()
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) { requireAsOneByOne(t, format, data) })
}
