package main

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mysql-relay/relay/integration/harness"
)

// decode times the log readers on one file, with their output thrown away, and
// compares their peak memory with that on a tenth of the file.
func decode(b *bench) {
	whole, tenth := filepath.Join(b.TempDir(), logName), filepath.Join(b.TempDir(), logName)
	b.copyTransactions(b.namedLog(), whole, b.size)
	b.copyTransactions(b.namedLog(), tenth, b.size/10)
	// The log starts with the table's creation, which has no undo.
	commands := []string{"events", "events --json", "sql", "sql --undo --start-position " + b.afterDDL(tenth)}
	relay := func(command, path string) *exec.Cmd {
		return harness.RelayCommand(b, append(strings.Fields(command), path)...)
	}
	timed := func(cmd *exec.Cmd) float64 {
		started := time.Now()
		harness.Check(b, cmd.Run())
		return cost{bytes: b.size, wall: time.Since(started)}.throughput()
	}

	var peer []float64
	own := make([][]float64, len(commands))
	for range b.runs {
		peer = append(peer, timed(exec.Command(harness.MySQL84.Program(b, "mysqlbinlog"), "--no-defaults", "-vv", whole)))
		for i, command := range commands {
			own[i] = append(own[i], timed(relay(command, whole)))
		}
	}
	for i, command := range commands {
		name, _, _ := strings.Cut(command, " --start")
		b.higher(comparison{"Decode, " + name, "MB/s", "mysqlbinlog -vv", median(peer, itself), median(own[i], itself)}, 5)
		base := b.peakWhilePrinting(relay(command, tenth))
		b.atMost(comparison{"Memory, " + name, "peak MiB", "relay, " + humanize.Bytes(uint64(b.size/10)) + " log", base, b.peakWhilePrinting(relay(command, whole))}, base+flatMiB)
	}
}

// afterDDL returns the position that follows the last statement of a file.
func (b *bench) afterDDL(path string) (position string) {
	for _, e := range harness.ReadEvents(b, path) {
		if strings.Contains(string(e), "CREATE ") {
			position = fmt.Sprint(e.LogPos())
		}
	}
	return position
}

// peakWhilePrinting runs cmd and looks at its memory as its output comes. The
// figure in its exit status would start from that of this process.
func (b *bench) peakWhilePrinting(cmd *exec.Cmd) (peak float64) {
	out, err := cmd.StdoutPipe()
	harness.Check(b, err)
	harness.Check(b, cmd.Start())
	for ; err == nil; _, err = io.CopyN(io.Discard, out, 32<<10) {
		if now, err := harness.PeakMiB(cmd.Process.Pid); err == nil {
			peak = now
		}
	}
	harness.Check(b, cmd.Wait())
	return peak
}
