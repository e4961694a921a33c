package dump

import (
	"sync"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
)

// Progress lets other goroutines see how far a dump has come.
type Progress struct {
	mu     sync.Mutex
	file   relaylog.File
	offset binlog.Offset
}

// Position returns where the next event to be sent starts. The file has no name
// until the dump has found its place.
func (p *Progress) Position() (relaylog.File, binlog.Offset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.file, p.offset
}

// note is called once for each batch of events. A nil Progress notes nothing.
func (p *Progress) note(r *relaylog.Reader) {
	if p == nil {
		return
	}
	p.mu.Lock()
	p.file, p.offset = r.File(), r.Offset()
	p.mu.Unlock()
}
