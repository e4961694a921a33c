package progress

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressGivesWayToNotices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		terminal := Terminal{Stderr: &out, ShowsProgress: true}
		terminal.Progress(0, 4<<20)
		time.Sleep(time.Second)
		terminal.Progress(1<<20, 4<<20)
		terminal.Progress(2<<20, 4<<20)
		terminal.Notice("note")
		if want := "\r1.0 MiB of 4.0 MiB read (25%), 1.0 MiB/s\x1b[K\r\x1b[Krelay: note\n"; out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	})
}

// lastKind is a Visitor that keeps the kind of the last event.
