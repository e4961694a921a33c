package binlog_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
	"github.com/mysql-relay/relay/internal/gtid"
)

// build adds one event for each word: a kind by its name, "gtid" for a GTID
// event that promises more than the next event, and otherwise a query.
func build(script string) *binlogtest.File {
	f := binlogtest.NewFile("binlog.000001", 1, gtid.Set{})
words:
	for word := range strings.SplitSeq(script, "; ") {
		if word == "Gtid" || word == "gtid" {
			f.GTID(binlogtest.ID(1, 1), map[string]uint16{"Gtid": 100, "gtid": 5000}[word])
			continue
		}
		for kind := range binlog.KindTaggedGTID {
			if kind.String() == word {
				f.Add(kind, make([]byte, 30))
				continue words
			}
		}
		f.Query(word)
	}
	return f
}

func TestEachScriptIsOneTransaction(t *testing.T) {
	for _, script := range []string{
		"Gtid; BEGIN; Table_map; Write_rows; Xid",
		"Gtid; BEGIN; SAVEPOINT a; INSERT; ROLLBACK TO a; COMMIT",
		"Gtid; BEGIN; INSERT; ROLLBACK",
		"Gtid; BEGIN; Begin_load_query; Append_block; Execute_load_query; Xid",
		"Gtid; XA START X'01',X'',1; Table_map; Write_rows; XA END X'01',X'',1; XA_prepare",
		"Gtid; XA COMMIT X'01',X'',1",
		"Gtid; Transaction_payload",
		"Gtid; Incident",
		"Gtid; Intvar; User var; CREATE TABLE t SELECT @a",
		"gtid; CREATE TABLE t (a int) START TRANSACTION; Table_map; Write_rows; Xid",
		"Gtid; CREATE PROCEDURE p() START TRANSACTION",
		"Gtid; CREATE TABLE t (a int) -- START TRANSACTION",
		"BEGIN; Intvar; INSERT; Xid",
		"RAND; INSERT",
		"DROP TABLE t",
		"Incident",
	} {
		f := build(script)
		events := f.Events(binlog.FirstOffset)[2:]
		var tracker binlog.Tracker
		for i, e := range events {
			if whole, err := tracker.Step(&f.Format, e); err != nil || whole != (i == len(events)-1) {
				t.Errorf("%s: after event %d, whole = %v (%v)", script, i, whole, err)
			}
		}
	}
}

func TestATransactionMustEndBeforeTheNext(t *testing.T) {
	for _, script := range []string{"Gtid; BEGIN; Gtid", "Gtid; Rotate"} {
		f := build(script)
		var tracker binlog.Tracker
		var err error
		for _, e := range f.Events(binlog.FirstOffset) {
			_, err = tracker.Step(&f.Format, e)
		}
		if err == nil {
			t.Errorf("%s is accepted", script)
		}
	}
}

// FuzzFile runs every parser over every event: none may panic, and the Scanner
// must return the file's own bytes.
func FuzzFile(f *testing.F) {
	f.Add(build("gtid; BEGIN; Table_map; Write_rows; Execute_load_query; Xid; Transaction_payload; Rotate").Bytes)
	f.Fuzz(func(t *testing.T, data []byte) {
		scan := binlog.NewScanner(bytes.NewReader(data), 0, binlog.Offset(len(data)))
		defer scan.Release()
		format, _ := scan.ReadFormat()
		var tracker binlog.Tracker
		var inner binlog.PayloadReader
		for {
			start := scan.Offset()
			e, err := scan.Next()
			if err != nil {
				return
			}
			if !bytes.Equal(e, data[start:scan.Offset()]) {
				t.Fatalf("the event at %d is not the file's", start)
			}
			_, _ = binlog.ParseFormat(e)
			_, _ = format.ParseGTID(e)
			_, _ = format.ParsePreviousGTIDs(e)
			_, _ = format.ParseQuery(e)
			_, _ = format.ParseRotate(e)
			_, _ = format.ParseTableMap(e)
			_, _, _ = binlog.ParseRowsHead(e)
			_, _ = tracker.Step(&format, e)
			if p, err := binlog.ParsePayload(e); err == nil && inner.Reset(p, bytes.NewReader(e)) == nil {
				_, _ = inner.Next()
			}
		}
	})
}
