package upstream

import (
	"fmt"
	"testing"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
)

func TestLags(t *testing.T) {
	now := time.Now().Add(time.Hour) // a contact in the future is never taken for silence
	minuteOld := uint32(now.Unix() - 60)
	files := []binlog.Position{{File: "b.1", Offset: 900}, {File: "b.2", Offset: 500}, {File: "b.3", Offset: 40}}
	for name, tc := range map[string]struct {
		meter *meter
		end   binlog.Position
		want  string
	}{
		"catching up":            {&meter{sourceFiles: files, lastEvent: minuteOld}, binlog.Position{File: "b.2", Offset: 100}, "440 60"},
		"a clock that is behind": {&meter{sourceFiles: files, lastEvent: minuteOld, clockAhead: -50}, files[1], "40 10"},
		"an old last event":      {&meter{sourceFiles: files, lastEvent: minuteOld}, files[2], "0 0"},
		"past the last poll":     {&meter{sourceFiles: files}, binlog.Position{File: "b.4", Offset: 4}, "0 0"},
		"no right to list":       {&meter{lastEvent: minuteOld}, files[0], "unknown 60"},
	} {
		tc.meter.lastContact = now
		bytes, seconds := tc.meter.lags(tc.end)
		got := fmt.Sprint("unknown ", *seconds)
		if bytes != nil {
			got = fmt.Sprint(*bytes, *seconds)
		}
		if got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
	if _, seconds := (&meter{lastContact: time.Now().Add(-9 * time.Second)}).lags(files[0]); *seconds < 7 {
		t.Errorf("9 s of silence count as %d s of lag", *seconds)
	}
}
