package mirror

import (
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// log55 builds a binlog file as MySQL 5.5 wrote them.
type log55 []byte

func (l *log55) event(kind harness.EventType, body ...[]byte) {
	const timestamp, serverID = 1300000000, 55
	le, payload := binary.LittleEndian, slices.Concat(body...)
	size := harness.EventHeaderSize + len(payload)
	header := le.AppendUint32(append(le.AppendUint32(nil, timestamp), byte(kind)), serverID)
	header = le.AppendUint16(le.AppendUint32(le.AppendUint32(header, uint32(size)), uint32(len(*l)+size)), 0)
	*l = slices.Concat(*l, header, payload)
}

func (l *log55) query(text string) {
	threadAndTime, databaseLength, errorAndStatus := make([]byte, 8), []byte{3}, make([]byte, 4)
	l.event(replication.QUERY_EVENT, threadAndTime, databaseLength, errorAndStatus, []byte("old\x00"+text))
}

func newLog55() log55 {
	l := log55(replication.BinLogFileHeader)
	version := make([]byte, 50)
	copy(version, "5.5.62-log")
	// The lengths of 27 event types, and no checksum algorithm after them.
	postHeaders := []byte{56, 13, 0, 8, 0, 18, 0, 4, 4, 4, 4, 18, 0, 0, 84, 0, 4, 26, 8, 0, 0, 0, 8, 8, 8, 2, 0}
	l.event(replication.FORMAT_DESCRIPTION_EVENT, []byte{4, 0}, version, make([]byte, 4), []byte{harness.EventHeaderSize}, postHeaders)

	l.query("CREATE DATABASE old")
	l.query("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
	l.query("BEGIN")
	l.event(replication.INTVAR_EVENT, []byte{2, 7, 0, 0, 0, 0, 0, 0, 0}) // INSERT_ID = 7
	l.query("INSERT INTO t VALUES (NULL)")
	l.event(replication.XID_EVENT, make([]byte, 8))

	tableID := []byte{9, 0, 0, 0, 0, 0}
	l.query("BEGIN")
	l.event(replication.TABLE_MAP_EVENT, tableID, []byte{1, 0}, []byte("\x03old\x00\x01t\x00"), []byte{1, 3, 0, 0}) // one INT NOT NULL
	l.event(replication.WRITE_ROWS_EVENTv1, tableID, []byte{1, 0}, []byte{1, 0xff}, []byte{0xfe, 42, 0, 0, 0})
	l.event(replication.XID_EVENT, make([]byte, 8))

	l.event(replication.INTVAR_EVENT, []byte{2, 50, 0, 0, 0, 0, 0, 0, 0}) // a statement without BEGIN, as for MyISAM
	l.query("INSERT INTO t VALUES (NULL)")
	l.event(replication.STOP_EVENT)
	return l
}

// TestLogOfMySQL55 has a 5.7 server send the old file, as it would after an upgrade.
func TestLogOfMySQL55(t *testing.T) {
	t.Parallel()
	const name = "binlog.000001"
	primary := harness.NewMySQL(t, harness.MySQL57, harness.NoGTIDs)
	harness.Check(t, os.WriteFile(primary.BinlogPath(name), newLog55(), 0o600))
	harness.Check(t, os.WriteFile(primary.BinlogPath("binlog.index"), []byte("./"+name+"\n"), 0o600))
	primary.Start(t)
	primary.CreateLedger(t)
	c := chain{primary: primary, relay: harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr()})}
	c.requireEqual(t)
	c.relay.Kill()
	c.relay.Start(t)
	for _, event := range harness.ReadEvents(t, primary.BinlogPath(name)) {
		c.requireSameDump(t, harness.DumpRequest{From: harness.Position{File: name, Offset: event.LogPos()}})
	}

	replica := c.replica(t, harness.ByPosition, harness.NoGTIDs)
	replica.WaitApplied(t, primary)
	if got := replica.Value(t, "SELECT GROUP_CONCAT(id ORDER BY id) FROM old.t"); got != "7,42,50" {
		t.Errorf("the replica has rows %s, want 7,42,50", got)
	}
}
