// Package progress tells the person who started a long command how it goes.
package progress

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
)

// progressEvery is also how long a job runs before any progress is shown.
const progressEvery = 500 * time.Millisecond

// Terminal is where a job talks to the person who started it.
type Terminal struct {
	Stderr io.Writer
	// ShowsProgress should be set only if Stderr is a terminal.
	ShowsProgress bool

	started, drawn time.Time
	visible        bool
}

// Notice says something that is no error but should not go unseen.
func (t *Terminal) Notice(format string, args ...any) {
	t.ClearProgress()
	fmt.Fprintf(t.Stderr, "relay: "+format+"\n", args...)
}

// Progress shows how many bytes have been read, if it is time to.
func (t *Terminal) Progress(done, total int64) {
	if !t.ShowsProgress {
		return
	}
	now := time.Now()
	if t.started.IsZero() {
		t.started, t.drawn = now, now
	}
	if now.Sub(t.drawn) < progressEvery {
		return
	}
	t.drawn, t.visible = now, true
	rate := float64(done) / now.Sub(t.started).Seconds()
	fmt.Fprintf(t.Stderr, "\r%s of %s read (%d%%), %s/s\x1b[K",
		humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total)), 100*done/max(done, total, 1), humanize.IBytes(uint64(rate)))
}

// ClearProgress takes the progress line off the screen.
func (t *Terminal) ClearProgress() {
	if t.visible {
		t.visible = false
		fmt.Fprint(t.Stderr, "\r\x1b[K")
	}
}
