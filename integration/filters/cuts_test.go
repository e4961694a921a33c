package filters

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

const longName = "a_much_longer_name_than_any_BEGIN_event_can_make_room_for"

var cutRenames = map[string]string{"grow": longName, "shrink": "s", "bit": "bit_more"}

const cutRules = `ignore_db = ["audit"]
rewrite_db = ["grow->` + longName + `", "shrink->s", "bit->bit_more"]`

// cutScript has a transaction for each way in which a size is made up for. No
// table has a key, so that a row sent twice shows.
func cutScript(primary *harness.MySQL) string {
	script := `
CREATE DATABASE shop; CREATE DATABASE audit; CREATE DATABASE grow; CREATE DATABASE shrink; CREATE DATABASE bit;
CREATE TABLE shop.t (n INT); CREATE TABLE audit.t (n INT, v LONGTEXT); CREATE TABLE grow.t (n INT);
CREATE TABLE shrink.t (n INT); CREATE TABLE bit.t (n INT); CREATE TABLE shrink.m (n INT) ENGINE = MyISAM;
USE shop;
INSERT t VALUES (1);
INSERT audit.t VALUES (1, 'SECRET');
INSERT shrink.t VALUES (2);
INSERT shrink.m VALUES (3);
INSERT bit.t VALUES (4);
INSERT grow.t VALUES (5);
BEGIN; UPDATE t, audit.t a SET t.n = t.n + 100, a.v = 'SECRET too'; INSERT t VALUES (6); COMMIT;
BEGIN; INSERT t VALUES (7); INSERT audit.t VALUES (2, REPEAT('SECRET', 12000)); COMMIT;
INSERT audit.t VALUES (3, REPEAT('SECRET', 12000));
FLUSH BINARY LOGS;
XA START 'a'; INSERT audit.t VALUES (4, 'SECRET'); XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a';
XA START 'b'; INSERT t VALUES (8); INSERT audit.t VALUES (5, 'SECRET'); XA END 'b'; XA PREPARE 'b'; XA COMMIT 'b';
XA START 'c'; INSERT shrink.t VALUES (9); XA END 'c'; XA COMMIT 'c' ONE PHASE;
XA START 'd'; INSERT grow.t VALUES (10); XA END 'd'; XA PREPARE 'd'; XA COMMIT 'd';
CREATE TABLE gone (n INT); CREATE TABLE audit.SECRET (n INT); DROP TABLE gone, audit.SECRET;
SET binlog_format = STATEMENT; SET @a = 'SECRET', @b = 11;
BEGIN; INSERT audit.t VALUES (6, @a); INSERT grow.t VALUES (@b); COMMIT;
SET binlog_format = ROW;
`
	if primary.Version != harness.MySQL57 {
		script += `
CREATE TABLE grow.copy SELECT * FROM t; CREATE TABLE audit.copy SELECT 'SECRET' AS v;
SET binlog_transaction_compression = ON;
BEGIN; INSERT t VALUES (12), (12), (12); INSERT audit.t VALUES (7, REPEAT('SECRET', 50)); COMMIT;
INSERT audit.t VALUES (8, REPEAT('SECRET', 50));
SET binlog_transaction_compression = OFF;
`
	}
	if primary.Version >= harness.MySQL84 && !strings.Contains(fmt.Sprint(primary.Options), harness.NoGTIDs) {
		script += "SET gtid_next = 'AUTOMATIC:tag'; INSERT grow.t VALUES (13); INSERT audit.t VALUES (9, 'SECRET');\n"
	}
	return script + "INSERT grow.t VALUES (14);"
}

// cutRun is one way to follow cutScript.
type cutRun struct {
	mode   harness.Mode
	random bool
}

var everyCutRun = []cutRun{{harness.ByPosition, false}, {harness.ByGTID, true}, {harness.ByPosition, true}, {harness.ByGTID, false}}

func testCuts(t *testing.T, version harness.Version, runs []cutRun, options ...string) {
	s := newSite(t, harness.StartMySQL(t, version, options...), map[string]string{"u": cutRules})
	s.primary.Script(t, cutScript(s.primary))
	s.relay.WaitStored(t, s.primary)
	want := renamed(s.primary.Contents(t), cutRenames)
	maps.DeleteFunc(want, func(name harness.TableName, _ []string) bool { return name.Database == "audit" })

	replica := harness.StartMySQL(t, version, options...)
	for i, run := range runs {
		t.Run(fmt.Sprintf("%s random=%v", run.mode, run.random), func(t *testing.T) {
			link := harness.StartProxy(t, s.relay.Addr())
			defer replica.StopReplica(t)
			link.Record()
			fewest := 50
			if link.SetTamper(cutAtEveryEvent(run.mode)); run.random {
				link.SetTamper(cutAtRandom(run.mode, uint64(i), 8))
				fewest = 5
			}
			replica.Wipe(t)
			replica.Follow(t, link.Via(s.as("u")), run.mode, "SOURCE_HEARTBEAT_PERIOD = 0.05")
			replica.WaitGTIDs(t, s.primary.LogStatus(t).GTIDs)
			// A count that has run ahead shows only when a heartbeat comes.
			end := s.primary.LogStatus(t).Position
			replica.WaitReplica(t, func(status harness.ReplicaStatus) error {
				if status.Received() != end || run.mode == harness.ByPosition && status.Applied() != end {
					return fmt.Errorf("is not exactly at %v", end)
				}
				return nil
			})
			harness.Check(t, want.Diff(replica.Contents(t)))
			requireUnsent(t, link, secret)
			if prepared := replica.Query(t, "XA RECOVER").Rows; len(prepared) > 0 {
				t.Errorf("left prepared: %v", prepared)
			}
			if t.Logf("%d connections", link.Connections()); link.Connections() < fewest {
				t.Errorf("want at least %d", fewest)
			}
		})
	}
	if strings.Contains(s.relay.Log(), "rolled back") {
		t.Error("a replica was rolled back though its filter never changed")
	}
}

func TestCutsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Versions {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			if long || version == harness.MySQL84 {
				testCuts(t, version, everyCutRun)
			} else {
				testCuts(t, version, everyCutRun[:2])
			}
		})
	}
}
