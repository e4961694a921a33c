package page

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mysql-relay/relay/internal/status"
)

// The plot shows Samples samples, taken SampleInterval apart.
const (
	Samples        = 300
	SampleInterval = time.Second
)

// plotHeight is that of the SVG's viewBox, whose width is Samples.
const plotHeight = 100

// Sample is the traffic of one interval, in bytes a second.
type Sample struct{ Received, Sent float64 }

type plot struct {
	Top, Middle    string // the labels of the scale
	Peak           string
	Received, Sent series
}

type series struct {
	Line, Area string // SVG points
	Now        string
}

func newPlot(samples []Sample) plot {
	// One replica catching up would flatten all else, so the scale suits all but
	// the highest twentieth of the samples, and those are cut off.
	highs := []float64{0}
	for _, s := range samples {
		highs = append(highs, max(s.Received, s.Sent))
	}
	slices.Sort(highs)
	peak, usual := highs[len(highs)-1], highs[len(highs)-1-len(highs)/20]
	top := math.Exp2(math.Ceil(math.Log2(max(1024, min(peak, 2*usual))))) // so that the labels are round
	return plot{
		Top: rate(top), Middle: rate(top / 2), Peak: rate(peak),
		Received: newSeries(samples, top, func(s Sample) float64 { return s.Received }),
		Sent:     newSeries(samples, top, func(s Sample) float64 { return s.Sent }),
	}
}

func newSeries(samples []Sample, top float64, value func(Sample) float64) series {
	var points strings.Builder
	var last float64
	first := Samples - len(samples) + 1
	for i, s := range samples {
		last = value(s)
		fmt.Fprintf(&points, "%d,%.1f ", first+i, plotHeight*(1-min(last/top, 1)))
	}
	return series{points.String(), fmt.Sprintf("%d,%d %s%d,%[2]d", first, plotHeight, points.String(), Samples), rate(last)}
}

func rate(bytes float64) string { return status.Bytes(int64(bytes)) + "/s" }
