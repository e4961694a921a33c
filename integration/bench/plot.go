package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// plot draws each ratio that has a target as a bar on a logarithmic scale, with a mark at the target.
func (t *table) plot() string {
	const width, left, top, step, decade = 860, 380, 34, 22, 190.0
	rows := slices.DeleteFunc(slices.Clone(t.rows), func(r row) bool { return r.wanted == 0 })
	x := func(ratio float64) float64 { return left + decade*math.Log10(min(max(ratio, 1), 150)) }
	height := top + step*len(rows) + 24

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", width, height)
	fmt.Fprintf(&svg, `<rect width="100%%" height="100%%" fill="white"/><text x="%d" y="18" font-weight="bold">Times better than the peer; the black mark is the target</text>`+"\n", left)
	for _, ratio := range []float64{1, 2, 5, 10, 20, 50, 100} {
		fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%gx</text>`+"\n", x(ratio), top-4, height-22, height-8, ratio)
	}
	for i, r := range rows {
		y, colour := top+step*i, "#d1495b"
		if r.met {
			colour = "#3d8bbf"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+12, html.EscapeString(r.path+" ("+r.unit+")"))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>`, left, y, x(r.ratio)-left, colour)
		fmt.Fprintf(&svg, `<path d="M%.1f %dv20" stroke="black" stroke-width="2"/>`, x(r.wanted), y-2)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%sx</text>`+"\n", x(max(r.ratio, r.wanted))+6, y+12, figure(r.ratio))
	}
	return svg.String() + "</svg>\n"
}
