// Command bench measures the relay beside MySQL 8.4 in one run and prints
// Markdown tables. docs/performance.md gives the method. It needs Linux and sysbench.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mysql-relay/relay/integration/harness"
)

// A group is a set of rows that share servers.
type group struct {
	name string
	run  func(*bench)
}

// thrice gives three times the runs to a group whose figures scatter.
func thrice(run func(*bench)) func(*bench) {
	return func(b *bench) {
		b.runs *= 3
		run(b)
	}
}

var groups = []group{
	{"catchup-position", catchUpByPosition},
	{"catchup-gtid", catchUpByGTID},
	{"catchup-apart", catchUpApart},
	{"catchup-tls", catchUpWithTLS},
	{"catchup-single", catchUpAlone},
	{"compression-zlib", compressWithZlib},
	{"compression-zstd", compressWithZstd},
	{"statements", statements},
	{"proxy", proxied},
	{"crowd", crowd},
	{"ingest", thrice(ingest)},
	{"live-single", liveSingle},
	{"live-hundred", thrice(liveHundred)},
	{"live-thousand", liveThousand},
	{"live-filtered", liveFiltered},
	{"live-mixed", liveMixed},
	{"seek", seek},
	{"filter-catchup", filteredCatchUp},
	{"filter-many", manyFilters},
	{"filter-apply", filteredApply},
	{"masks", masks},
	{"semisync", thrice(semiSync)},
	{"decode", decode},
	{"snapshot", snapshots},
	{"memory", memory},
	{"restart", restart},
	{"archive", archiveCatchUp},
	{"tiers", tiers},
}

// bench is what a group works with. Its servers end with the group.
type bench struct {
	harness.T
	*table
	size  int64 // of the sysbench log
	runs  int
	paths *regexp.Regexp // of the rows to time
}

func main() {
	groups := append(groups, shapeGroups()...)
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	rows := flag.String("rows", "", "run only groups that start with one of these comma-separated words: "+strings.Join(names, ", "))
	sizeText := flag.String("size", "250MB", "size of the sysbench log, which the shapes follow; seek, memory and restart use four times as much")
	runs := flag.Int("runs", 3, "runs behind each median")
	plot := flag.String("plot", "", "also draw the ratios in this SVG file")
	paths := new(regexp.Regexp)
	flag.TextVar(paths, "paths", regexp.MustCompile(""), "in statements, proxy, snapshot, the filters and the shapes, time only the rows that match this regular expression")
	flag.Parse()

	chosen := slices.DeleteFunc(groups, func(g group) bool {
		if *rows == "" {
			return strings.HasPrefix(g.name, shapePrefix) // they take long, and have no targets
		}
		return !slices.ContainsFunc(strings.Split(*rows, ","), func(word string) bool { return strings.HasPrefix(g.name, word) })
	})
	size, err := humanize.ParseBytes(*sizeText)
	if err != nil || size < minSize || size > maxSize || *runs < 1 || len(chosen) == 0 {
		fmt.Fprintf(os.Stderr, "-size runs from %s to %s, -runs from 1, and -rows must match a group\n", humanize.Bytes(minSize), humanize.Bytes(maxSize))
		flag.Usage()
		os.Exit(2)
	}

	var results, ofShapes table
	code := 0
	for _, g := range chosen {
		into, started := &results, time.Now()
		if strings.HasPrefix(g.name, shapePrefix) {
			into = &ofShapes
		}
		code = harness.Run(func(t harness.T) {
			harness.RelayBinary(t) // built before anything is timed
			g.run(&bench{T: t, table: into, size: int64(size), runs: *runs, paths: paths})
		})
		fmt.Fprintf(os.Stderr, "%s took %.0f s\n", g.name, time.Since(started).Seconds())
		if code != 0 {
			break
		}
	}
	if results.rows != nil {
		results.print(os.Stdout)
	}
	if ofShapes.rows != nil {
		ofShapes.print(os.Stdout)
		ofShapes.printByShape(os.Stdout)
	}
	if *plot != "" {
		if err := os.WriteFile(*plot, []byte(results.plot()), 0o644); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}
