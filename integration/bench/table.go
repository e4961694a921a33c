package main

import "fmt"

// A comparison is one figure of the relay's beside the same figure of a peer's.
type comparison struct {
	path, unit, peerName string
	peer, relay          float64
}

type row struct {
	comparison
	result, target string
	met            bool
	ratio          float64 // how many times better than the peer; 0 if that is not the point
	wanted         float64 // 0 unless the target is a ratio
}

type table struct{ rows []row }

// lower adds a row whose target is a figure factor times lower than the peer's.
func (t *table) lower(c comparison, factor float64) { t.ratio(c, c.peer/c.relay, factor, "lower") }

// higher adds a row whose target is a figure factor times higher than the peer's.
func (t *table) higher(c comparison, factor float64) { t.ratio(c, c.relay/c.peer, factor, "higher") }

func (t *table) ratio(c comparison, ratio, factor float64, direction string) {
	t.rows = append(t.rows, row{c, figure(ratio) + "x " + direction, fmt.Sprintf("%.3gx", factor), ratio >= factor, ratio, factor})
}

// atMost adds a row whose target is a ceiling on the relay's figure.
func (t *table) atMost(c comparison, ceiling float64) {
	t.rows = append(t.rows, row{comparison: c, target: "≤ " + figure(ceiling), met: c.relay <= ceiling})
}

// beside adds a row of times that has no target.
func (t *table) beside(c comparison) {
	t.rows = append(t.rows, row{comparison: c, result: figure(c.peer/c.relay) + "x as fast", ratio: c.peer / c.relay})
}

// context adds a row that has no target.
func (t *table) context(c comparison) { t.rows = append(t.rows, row{comparison: c}) }
