package mirror

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/integration/harness"
)

// TestBadInput requires the primary's own error numbers, while a replica follows undisturbed.
func TestBadInput(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84)
	bystander := harness.StartMySQL(t, harness.MySQL84)
	primary.CreateLedger(t)
	bystander.Follow(t, primary.Repl(), harness.ByGTID)
	bystander.WaitApplied(t, primary)
	primary.Purge(t, primary.Rotate(t))
	primary.Commit(t, 3)
	c := chain{primary: primary, relay: harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr()})}
	c.relay.WaitStored(t, primary)
	watched := harness.StartProxy(t, c.relay.Addr())
	bystander.MoveTo(t, watched.Port)
	bystander.WaitApplied(t, primary)

	end := primary.LogStatus(t)
	uuid, _, _ := strings.Cut(end.GTIDs, ":")
	at := func(file string, offset int64) harness.DumpRequest {
		return harness.DumpRequest{From: harness.Position{File: file, Offset: offset}, Follow: true}
	}
	for name, bad := range map[string]struct {
		request harness.DumpRequest
		mention string
	}{
		"unknown file":      {at("other.000001", 4), "other.000001"},
		"purged file":       {at("binlog.000001", 4), "binlog.000001"},
		"path as file":      {at("../relay.toml", 4), "relay.toml"},
		"future file":       {at("binlog.000099", 4), "binlog.000099"},
		"below 4":           {at(end.File, 3), "4"},
		"past the end":      {at(end.File, end.Offset+1000), end.File},
		"inside an event":   {at(end.File, end.Offset-10), end.File},
		"inside the format": {at(end.File, 30), end.File},
		"purged GTIDs":      {harness.DumpRequest{Mode: harness.ByGTID, GTIDs: uuid + ":1", Follow: true}, uuid + ":2"},
		"GTIDs never made":  {harness.DumpRequest{Mode: harness.ByGTID, GTIDs: uuid + ":1-999", Follow: true}, "GTID"},
	} {
		t.Run(name, func(t *testing.T) {
			events, err := c.relay.Dump(t, bad.request).All()
			if harness.ErrorCode(err) != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG || !strings.Contains(err.Error(), bad.mention) || len(events) > 2 {
				t.Errorf("got %v and %v, want error 1236 that mentions %s", events, err, bad.mention)
			}
		})
	}

	t.Run("wrong password", func(t *testing.T) {
		if _, err := c.relay.As(harness.ReplUser, "wrong").TryQuery("SELECT 1"); harness.ErrorCode(err) != mysql.ER_ACCESS_DENIED_ERROR {
			t.Errorf("got %v, want error 1045", err)
		}
	})

	t.Run("truncated commands", func(t *testing.T) {
		for _, command := range []byte{mysql.COM_BINLOG_DUMP, mysql.COM_BINLOG_DUMP_GTID, mysql.COM_REGISTER_SLAVE} {
			session := c.relay.Connect(t)
			session.ResetSequence()
			harness.Check(t, session.WritePacket([]byte{0, 0, 0, 0, command, 4, 0}))
			if _, err := session.ReadOKPacket(); harness.ErrorCode(err) == 0 {
				t.Errorf("command %#x: got %v, want an error packet", command, err)
			}
		}
	})

	for name, packet := range map[string][]byte{
		"truncated login": {100, 0, 0, 1, 5, 5},
		"oversized login": append([]byte{0xff, 0xff, 0xff, 1}, bytes.Repeat([]byte{'x'}, 1<<20)...),
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := net.Dial("tcp", c.relay.Addr())
			harness.Check(t, err)
			defer conn.Close()
			harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
			_, _ = conn.Write(packet) // the relay may hang up first
			if tcp, ok := conn.(*net.TCPConn); ok {
				_ = tcp.CloseWrite()
			}
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error("the relay keeps the connection")
			}
		})
	}

	primary.Commit(t, 3)
	c.requireEqual(t, bystander)
	if n := watched.Connections(); n != 1 {
		t.Errorf("the bystander had to connect %d times", n)
	}
}
