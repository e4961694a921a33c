package safety

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

// faults are drawn like cards, so that even a short run has each of them.
var faults = map[string]func(*chaos){
	"kill relay":          (*chaos).killRelay,
	"stop relay":          (*chaos).stopRelay,
	"kill primary":        (*chaos).killPrimary,
	"cut upstream":        func(c *chaos) { c.cut(c.primary.link) },
	"cut downstream":      func(c *chaos) { c.cut(c.downstream) },
	"stall upstream":      func(c *chaos) { c.stall(c.primary.link) },
	"stall downstream":    func(c *chaos) { c.stall(c.downstream) },
	"rotate":              func(c *chaos) { c.primary.Rotate(c.t) },
	"purge primary":       (*chaos).purgePrimary,
	"purge relay":         (*chaos).purgeRelay,
	"switchover":          (*chaos).switchOver,
	"failover after kill": (*chaos).failOver,
}

func TestChaos(t *testing.T) {
	t.Parallel()
	runChaos(t, 2*len(faults))
}

// node is a server that can be the primary, with the relay's link to it.
type node struct {
	*harness.MySQL
	link *harness.Proxy
}

// chaos is a semi-sync primary under load, a relay, and below the relay a
// standby that follows by GTID and a reader that follows by position.
type chaos struct {
	t                *testing.T
	random           *rand.Rand
	primary, standby node
	relay            *harness.Relay
	downstream       *harness.Proxy
	reader           *harness.MySQL

	sysbench  *harness.Process
	writers   *harness.Writers
	committed []string // ledger entries that a client saw succeed
	choices   int      // times that the reader had to name a generation
}

var chaosPlugin = harness.NewSemiSync

// runChaos injects count faults. CHAOS_SEED fixes their order and sizes, though not how they meet the load.
func runChaos(t *testing.T, count int) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("CHAOS_SEED"), "1"), 10, 64)
	harness.Check(t, err)
	c := startChaos(t, seed)

	injected := map[string]int{}
	var deck, history []string
	defer func() {
		if t.Failed() {
			t.Logf("seed %d failed at fault %d; the last were %q", seed, len(history), history[max(0, len(history)-8):])
		}
	}()
	for range count {
		if len(deck) == 0 {
			deck = slices.Sorted(maps.Keys(faults))
			c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		history, deck = append(history, deck[0]), deck[1:]
		name := history[len(history)-1]
		// One fault in three strikes while the last is still being recovered from.
		if c.random.IntN(3) > 0 {
			c.writers.WaitMore(t, 1+c.random.IntN(40))
		}
		faults[name](c)
		injected[name]++
	}

	c.stopLoad()
	c.settle()
	for _, replica := range []*harness.MySQL{c.standby.MySQL, c.reader} {
		harness.EqualTables(t, c.primary.MySQL, replica)
	}
	if missing := missingEntries(t, c.primary.MySQL, c.committed); len(missing) > 0 {
		t.Errorf("commits that clients saw succeed are lost: %v", missing)
	}
	harness.RequireEachOnce(t, c.relay, c.primary.LogStatus(t).GTIDs, harness.Modes...)
	harness.Output(t, c.relay.Command(t, "verify"))
	t.Logf("seed %d: %d faults %v; %d ledger commits checked; the position reader named a generation %d times; the primary ends at %s",
		seed, count, injected, len(c.committed), c.choices, c.primary.LogStatus(t).GTIDs)
}

func startChaos(t *testing.T, seed uint64) *chaos {
	startNode := func() node {
		// A server comes back from a crash read-only, as a failover manager would have it.
		server := harness.StartMySQL(t, harness.MySQL84, append(chaosPlugin.SourceOptions(), "--"+chaosPlugin.Variable("enabled")+"=OFF", "--read-only")...)
		return node{server, harness.StartProxy(t, server.Addr())}
	}
	c := &chaos{t: t, random: rand.New(rand.NewPCG(seed, 0)), primary: startNode(), standby: startNode()}
	c.primary.CreateLedger(t)
	c.primary.PrepareSysbench(t)
	c.relay = harness.StartRelay(t, harness.RelayConfig{Upstream: c.primary.link.Addr() + "," + c.standby.link.Addr(), UpstreamKeys: semiSync,
		Tables: fmt.Sprintf("[users.%s]\npassword = %q\nadmin = true", harness.ReplUser, harness.ReplPassword)})
	c.downstream = harness.StartProxy(t, c.relay.Addr())
	c.reader = harness.StartMySQL(t, harness.MySQL84, "--skip-log-bin")
	c.openForWrites()
	c.relay.WaitStored(t, c.primary.MySQL)
	c.standby.Follow(t, c.downstream.Via(c.relay.Endpoint), harness.ByGTID)
	c.reader.Follow(t, c.downstream.Via(c.relay.Endpoint), harness.ByPosition)
	c.startLoad()
	return c
}

func (c *chaos) openForWrites() {
	chaosPlugin.Enable(c.t, c.primary.MySQL, true)
	c.primary.Exec(c.t, "SET GLOBAL read_only = OFF")
}

func (c *chaos) startLoad() {
	c.sysbench = harness.Background(c.t, c.primary.Sysbench(c.t, "--threads=2", "--rate=100", "--time=0", "run"))
	c.writers = c.primary.StartWriters(c.t, 2, 10*time.Millisecond)
}

func (c *chaos) stopLoad() {
	c.sysbench.Kill()
	c.committed = append(c.committed, c.writers.Stop()...)
}

func (c *chaos) pause(limit time.Duration) { time.Sleep(time.Duration(c.random.Int64N(int64(limit)))) }

func (c *chaos) killRelay() {
	c.relay.Kill()
	c.pause(200 * time.Millisecond)
	c.relay.Start(c.t)
}

func (c *chaos) stopRelay() {
	c.relay.Stop(c.t)
	c.relay.Start(c.t)
}

func (c *chaos) killPrimary() {
	c.primary.Kill()
	c.stopLoad()
	c.primary.Start(c.t)
	c.openForWrites()
	c.startLoad()
}

// cut breaks a link at some byte, most likely inside an event.
func (c *chaos) cut(link *harness.Proxy) {
	link.FailAfter(c.random.IntN(20000))(c.t)
	link.SetTamper(nil)
}

func (c *chaos) stall(link *harness.Proxy) {
	link.Stall()
	c.pause(time.Second)
	if c.random.IntN(2) == 0 {
		link.Cut() // what was under way never arrives
	}
	link.Resume()
}

// purgeRelay removes from the relay every file that both replicas have finished.
func (c *chaos) purgeRelay() {
	names := c.relay.BinaryLogs(c.t)
	c.writers.WaitMore(c.t, 5)
	stored := c.relay.LogStatus(c.t).GTIDs
	c.waitReplicas(stored)
	harness.RequireEachOnce(c.t, c.relay, stored, harness.Modes...)
	c.relay.Exec(c.t, "PURGE BINARY LOGS TO '"+names[len(names)-1]+"'")
}

// purgePrimary removes from the primary every file that the relay has finished.
func (c *chaos) purgePrimary() {
	file := c.primary.Rotate(c.t)
	harness.WaitTrue(c.t, "the relay to reach "+file, func() bool { return c.relay.LogStatus(c.t).File == file })
	c.primary.Exec(c.t, "PURGE BINARY LOGS TO '"+file+"'")
}

func (c *chaos) switchOver() {
	c.stopLoad()
	c.primary.Exec(c.t, "SET GLOBAL read_only = ON")
	c.settle()
	chaosPlugin.Enable(c.t, c.primary.MySQL, false)
	c.promoteStandby()
	c.standby.Follow(c.t, c.downstream.Via(c.relay.Endpoint), harness.ByGTID)
	c.startLoad()
}

func (c *chaos) failOver() {
	c.primary.Kill()
	c.stopLoad()
	harness.WaitTrue(c.t, "the relay to lose the primary", func() bool {
		return c.relay.Query(c.t, "SHOW REPLICA STATUS").Record(0)["Replica_IO_Running"] != "Yes"
	})
	c.waitReplicas(c.relay.LogStatus(c.t).GTIDs)
	c.promoteStandby()

	// The dead primary may hold commits that nobody saw, so it is rebuilt from the new one.
	c.standby.Start(c.t)
	c.standby.Wipe(c.t)
	c.standby.Script(c.t, "SET GLOBAL read_only = ON;\n"+harness.Output(c.t, c.primary.Client(c.t, harness.MySQL84, "mysqldump", "--databases", "ledger", "sbtest")))
	c.standby.Follow(c.t, c.downstream.Via(c.relay.Endpoint), harness.ByGTID)
	c.startLoad()
}

func (c *chaos) promoteStandby() {
	c.primary, c.standby = c.standby, c.primary
	c.primary.Exec(c.t, "STOP REPLICA", "RESET REPLICA ALL")
	c.openForWrites()
	c.primary.Commit(c.t, 1) // returns once the relay follows
	c.waitReader(c.primary.LogStatus(c.t).GTIDs)
}

// settle waits until everything has all that the primary has.
func (c *chaos) settle() {
	var end harness.LogStatus
	harness.Eventually(c.t, func() error {
		end = c.primary.LogStatus(c.t)
		return c.relay.At(end)
	})
	c.waitReplicas(end.GTIDs)
}

func (c *chaos) waitReplicas(set string) {
	c.standby.WaitGTIDs(c.t, set)
	c.waitReader(set)
}

var generationChoice = regexp.MustCompile(`gen(\d+)-binlog\.\d+`)

// waitReader also plays the operator when the relay finds the reader's position
// ambiguous. The reader follows each promotion at once, so it is in the newest generation.
func (c *chaos) waitReader(set string) {
	harness.Eventually(c.t, func() error {
		status := c.reader.ReplicaStatus(c.t)
		err := status.Err()
		if !strings.Contains(fmt.Sprint(err), "ambiguous") {
			harness.Check(c.t, err)
			return c.reader.Executed(c.t, set)
		}
		if status.Applied() != status.Received() && status["Replica_SQL_Running_State"] != "Replica has read all relay log; waiting for more updates" {
			return err
		}
		newest := slices.MaxFunc(generationChoice.FindAllStringSubmatch(err.Error(), -1), func(a, b []string) int {
			return cmp.Or(cmp.Compare(len(a[1]), len(b[1])), cmp.Compare(a[1], b[1]))
		})
		c.choices++
		c.reader.StopReplica(c.t)
		from := c.reader.ReplicaStatus(c.t).Applied()
		from.File = "gen" + newest[1] + "-binlog" + filepath.Ext(from.File)
		c.reader.FollowFrom(c.t, c.downstream.Via(c.relay.Endpoint), from)
		return err
	})
}
