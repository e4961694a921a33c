package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mysql-relay/relay/integration/harness"
)

var shapeFilters = []filterCase{
	{"some", "some tables", `wild_ignore_table = ["s.%1", "s.%2", "s.%3"]`},
	{"renamed", "renamed", `rewrite_db = ["s->longer"]`},
	{"rows", "rows and a mask", `mask_key = "bench"
rows = [{ table = "s.t0", where = "id % 2 = 0" }, { table = "s.many%", where = "id = 1" }, { table = "s.wide", where = "c996 > 0" }]
masks = [{ table = "s.t0", column = "v", with = "hash" }, { table = "s.wide", column = "c998", with = "hash" }]`},
}

// A shapeRun takes one shape's whole log through each of the relay's interfaces.
type shapeRun struct {
	*bench
	shape   shape
	primary *harness.MySQL
	relay   *harness.Relay
	files   []string
}

func (b *bench) timeShape(s shape) {
	primary := harness.NewMySQL(b, harness.MySQL84)
	harness.Check(b, os.CopyFS(primary.DataDir, os.DirFS(b.shapeLog(s))))
	primary.Start(b)
	r := &shapeRun{bench: b, shape: s, primary: primary, files: primary.BinaryLogs(b)}
	r.ingest()
	r.dumps()
	r.statements()
	r.commands()
	for _, page := range pages {
		r.alone(r.title("GET "+page), "ms", func() float64 { return r.timeFetch(r.relay.URL(page)) })
	}
	r.context(comparison{r.title("relay's memory"), "peak MiB", "mysqld", primary.PeakMiB(b), r.relay.PeakMiB(b)})
	r.compare("mysqld", func() { primary.Kill(); primary.Start(b) }, route{"restart", func() { r.relay.Kill(); r.relay.Start(b) }})
}

func (r *shapeRun) title(path string) string {
	return fmt.Sprintf("%s %s: %s", humanize.Comma(r.shape.countAt(r.size)), r.shape.counted, path)
}

// A route is one way through the relay.
type route struct {
	name string
	take func()
}

// compare adds a row for each of the routes that -paths selects. They share one peer.
func (r *shapeRun) compare(peerName string, peer func(), routes ...route) {
	var peers []time.Duration
	for _, p := range routes {
		if !r.paths.MatchString(r.title(p.name)) {
			continue
		}
		take := func() time.Duration {
			if r.runs > 1 && strings.HasPrefix(p.name, "dump") {
				time.Sleep(sharedFor)
			}
			return timed(p.take)()
		}
		var relays []time.Duration
		if peers == nil {
			peers, relays = alternate(r.bench, timed(peer), take)
		}
		for len(relays) < r.runs {
			relays = append(relays, take())
		}
		r.beside(comparison{r.title(p.name), "ms", peerName, median(peers, milliseconds), median(relays, milliseconds)})
	}
}

// ingest leaves a relay that holds the log.
func (r *shapeRun) ingest() {
	end := r.primary.LogStatus(r).Position
	fill := func() {
		if r.relay != nil {
			r.relay.Kill()
		}
		r.relay = r.filtering(r.primary, shapeFilters...)
		r.waitForEnd(r.relay, end)
	}
	r.compare("mysqlbinlog --raw", func() {
		harness.Output(r, r.primary.Repl().Client(r, harness.MySQL84, "mysqlbinlog",
			"--read-from-remote-server", "--raw", "--to-last-log", "--result-file="+r.TempDir()+"/", r.files[0]))
	}, route{"ingest", fill})
	if r.relay == nil {
		fill()
	}
}

func (r *shapeRun) dumps() {
	dump := func(e harness.Endpoint, request harness.DumpRequest) func() {
		return func() {
			stream := e.Dump(r, request)
			defer stream.Close()
			_, err := stream.Drain()
			harness.Check(r, err)
		}
	}
	mysqld, relay := r.primary.Repl(), r.relay.Endpoint
	all, byGTID := harness.DumpRequest{}, harness.DumpRequest{Mode: harness.ByGTID}
	r.compare("mysqld", dump(mysqld, all), route{"dump by position", dump(relay, all)})
	r.compare("mysqld", dump(mysqld.WithTLS(), byGTID), route{"dump by GTID, TLS", dump(relay.WithTLS(), byGTID)})
	r.compare("mysqld", dump(mysqld.WithCompression(harness.Zlib), all), route{"dump, zlib", dump(relay.WithCompression(harness.Zlib), all)})
	r.compare("mysqld", dump(mysqld.WithCompression(harness.Zstd), all), route{"dump, zstd", dump(relay.WithCompression(harness.Zstd), all)})
	byGTID.GTIDs = r.primary.Value(r, "SELECT GTID_SUBTRACT(@@gtid_executed, '"+lastGTID+"')")
	r.compare("mysqld", dump(mysqld, byGTID), route{"GTID seek to the end", dump(relay, byGTID)})

	var filtered []route
	for _, c := range shapeFilters {
		if c.user != "rows" || r.shape.name != statementShape { // row filters stop at statements
			filtered = append(filtered, route{"dump, " + c.title, dump(relay.As(c.user, filterPassword), all)})
		}
	}
	r.compare("mysqld, unfiltered", dump(mysqld, all), filtered...)
}

func (r *shapeRun) statements() {
	var everyFile []string
	for _, name := range r.files {
		everyFile = append(everyFile, "SHOW BINLOG EVENTS IN '"+name+"'")
	}
	compare := func(name string, statements ...string) {
		r.compare("mysqld", r.streamed(r.primary.Repl(), statements...), route{name, r.streamed(r.relay.Endpoint, statements...)})
	}
	compare("SHOW BINLOG EVENTS", everyFile...)
	compare("SHOW BINARY LOGS, 20 times", slices.Repeat([]string{"SHOW BINARY LOGS"}, 20)...)
}

func (r *shapeRun) commands() {
	mysqlbinlog := func(flag string) func() {
		return func() {
			cmd := exec.Command(harness.MySQL84.Program(r, "mysqlbinlog"), append([]string{"--no-defaults", flag}, r.files...)...)
			cmd.Dir = r.primary.DataDir
			harness.Check(r, cmd.Run())
		}
	}
	command := func(line string) *exec.Cmd {
		words := strings.Fields(line)
		return r.relay.Command(r, words[0], words[1:]...)
	}
	relay := func(line string) route {
		return route{"relay " + line, func() { harness.Check(r, command(line).Run()) }}
	}
	readers := []route{relay("events"), relay("events --json"), relay("sql")}
	if r.shape.name != statementShape { // like DDL, those have no undo
		readers = append(readers, route{"relay sql --undo", relay("sql --undo --start-position " + r.afterFirstDDL()).take})
	}
	r.compare("mysqlbinlog -vv", mysqlbinlog("-vv"), readers...)
	r.compare("mysqlbinlog -c", mysqlbinlog("-c"), relay("verify"))
	for _, line := range []string{"events", "sql"} {
		r.alone(r.title("memory of relay "+line), "peak MiB", func() float64 { return r.peakWhilePrinting(command(line)) })
	}
}

// afterFirstDDL returns the position after any CREATE that the log starts with.
func (r *shapeRun) afterFirstDDL() string {
	const end, info = 4, 5
	for _, event := range r.primary.Query(r, "SHOW BINLOG EVENTS LIMIT 5").Rows {
		if strings.Contains(event[info], "CREATE ") {
			return event[end]
		}
	}
	return "4"
}
