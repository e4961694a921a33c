package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// print writes the rows as docs/performance.md has them.
func (t *table) print(out io.Writer) {
	lines := [][]string{{"Path", "Unit", "Peer", "Peer's figure", "Relay", "Ratio", "Target"}, {"---", "---", "---", "---:", "---:", "---", "---"}}
	for _, r := range t.rows {
		peerName, peer, target := r.peerName, figure(r.peer), r.target
		if peerName == "none" {
			peerName, peer = "", ""
		}
		if r.met {
			target += ", met"
		} else if target != "" {
			target += ", **missed**"
		}
		lines = append(lines, []string{r.path, r.unit, peerName, peer, figure(r.relay), r.result, target})
	}
	printMarkdown(out, lines)
}

// printByShape writes rows whose paths are "shape: route" with a column for each
// shape. A cell holds the ratio, or else the relay's figure.
func (t *table) printByShape(out io.Writer) {
	heads, routes, cells := []string{""}, []string(nil), map[[2]string]string{}
	for _, r := range t.rows {
		shape, route, _ := strings.Cut(r.path, ": ")
		cell := figure(r.ratio) + "x"
		if r.ratio != 0 {
			route += " (" + r.peerName + ")"
		} else {
			route, cell = route+", "+r.unit, figure(r.relay)
		}
		if !slices.Contains(heads, shape) {
			heads = append(heads, shape)
		}
		if !slices.Contains(routes, route) {
			routes = append(routes, route)
		}
		cells[[2]string{shape, route}] = cell
	}
	lines := [][]string{heads, append([]string{"---"}, slices.Repeat([]string{"---:"}, len(heads)-1)...)}
	for _, route := range routes {
		line := []string{route}
		for _, shape := range heads[1:] {
			line = append(line, cells[[2]string{shape, route}])
		}
		lines = append(lines, line)
	}
	printMarkdown(out, lines)
}

func printMarkdown(out io.Writer, lines [][]string) {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, cells := range lines {
		fmt.Fprintf(w, "| %s\t|\n", strings.Join(cells, "\t| "))
	}
	fmt.Fprintln(w)
	_ = w.Flush() // there is nowhere else to report
}

// figure prints at least three significant digits.
func figure(x float64) string {
	if x == 0 {
		return "0"
	}
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(math.Abs(x))))), 64)
}
