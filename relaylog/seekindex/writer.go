package seekindex

import (
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
)

// Writer keeps the seek file of a binlog file that grows. It is told only of
// bytes that are synced, so it is never ahead of the log and needs no sync of its own.
type Writer struct {
	fsys        vfs.FS
	name        string
	fingerprint Fingerprint

	file     vfs.File // nil until there is something to record
	size     int64
	recorded int           // checkpoints in it
	marked   binlog.Offset // what it gives as synced
}

// NewWriter leaves the named file alone until the first Record.
func NewWriter(fsys vfs.FS, name string, fingerprint Fingerprint) *Writer {
	return &Writer{fsys: fsys, name: name, fingerprint: fingerprint}
}

// Started reports whether anything has been recorded.
func (w *Writer) Started() bool { return w.file != nil }

// Record notes how far the binlog file is synced, and all its checkpoints up to
// there. A failure costs only a longer scan, and the next call tries again.
func (w *Writer) Record(synced binlog.Offset, checkpoints []Checkpoint) {
	if w.file == nil {
		w.start(Index{w.fingerprint, synced, checkpoints})
		return
	}
	if len(checkpoints) > w.recorded {
		records := appendCheckpoints(nil, checkpoints[w.recorded:])
		if _, err := w.file.WriteAt(records, w.size); err == nil {
			w.recorded, w.size = len(checkpoints), w.size+int64(len(records))
		}
	}
	if synced != w.marked {
		if _, err := w.file.WriteAt(appendMark(nil, synced), int64(markOffset)); err == nil {
			w.marked = synced
		}
	}
}

// start writes over the seek file, so that one from before a restart is never empty.
func (w *Writer) start(x Index) {
	file, err := w.fsys.Edit(w.name)
	if err != nil {
		return
	}
	data := x.Encode()
	if _, err = file.WriteAt(data, 0); err != nil || file.Truncate(int64(len(data))) != nil {
		_ = file.Close()
		return
	}
	w.file, w.size, w.recorded, w.marked = file, int64(len(data)), len(x.Checkpoints), x.Synced
}

// Close closes the seek file.
func (w *Writer) Close() error {
	if w.file == nil {
		return nil
	}
	return w.file.Close()
}
