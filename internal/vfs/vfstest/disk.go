// Package vfstest simulates a disk that forgets what was not synced.
package vfstest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mysql-relay/relay/internal/vfs"
)

// ErrFault is the error of an operation that a test made fail.
var ErrFault = errors.New("simulated I/O error")

// Disk is a vfs.FS in memory. Folders always exist.
type Disk struct {
	mu      sync.Mutex
	names   map[string]*inode
	durable map[string]*inode
	steps   int
	fails   func(step int, operation string) bool
}

type inode struct {
	data, durable []byte
	// dirty is what the kernel has yet to write. A failed sync forgets it, as on Linux.
	dirty []extent
}

type extent struct{ from, to int }

// writeBack returns disk with the dirty bytes written to it.
func (n *inode) writeBack(disk []byte) []byte {
	disk = resized(disk, len(n.data))
	for _, e := range n.dirty {
		if to := min(e.to, len(disk)); e.from < to {
			copy(disk[e.from:to], n.data[e.from:])
		}
	}
	return disk
}

// New returns an empty disk.
func New() *Disk { return &Disk{names: map[string]*inode{}, durable: map[string]*inode{}} }

// Fail makes every change fail for which fails is true. Changes are numbered
// from 0 and named write, truncate, sync, create, rename, remove or syncdir.
func (d *Disk) Fail(fails func(step int, operation string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fails = fails
}

// Steps is the number of changes that have been tried.
func (d *Disk) Steps() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.steps
}

// change runs do under the lock, and tells it whether to fail.
func (d *Disk) change(operation string, do func(failing bool)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	failing := d.fails != nil && d.fails(d.steps, operation)
	d.steps++
	if do(failing); failing {
		return ErrFault
	}
	return nil
}

// WriteBack makes everything last, as the kernel does in time.
func (d *Disk) WriteBack() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.durable = maps.Clone(d.names)
	for _, n := range d.names {
		n.durable, n.dirty = n.writeBack(n.durable), nil
	}
}

// PowerCut returns the disk as it might be found after a power failure. With a
// nil source of chance nothing unsynced is left; otherwise each name and each
// file keeps some of it, perhaps with a hole of zeros.
func (d *Disk) PowerCut(chance *rand.Rand) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	after := New()
	all := maps.Clone(d.durable)
	maps.Copy(all, d.names)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		node := d.durable[name]
		if chance != nil && chance.IntN(2) == 0 {
			node = d.names[name]
		}
		if node == nil {
			continue
		}
		data := slices.Clone(node.durable)
		if synced := len(data); chance != nil && chance.IntN(3) > 0 {
			data = node.writeBack(data)
			if unsynced := len(data) - synced; unsynced > 0 {
				hole := synced + chance.IntN(unsynced)
				clear(data[hole:min(len(data), hole+chance.IntN(2)*64)])
				data = data[:synced+chance.IntN(unsynced+1)]
			}
		}
		after.names[name] = &inode{data: data, durable: slices.Clone(data)}
	}
	after.durable = maps.Clone(after.names)
	return after
}

func (d *Disk) lookUp(name string) (*inode, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if node := d.names[name]; node != nil {
		return node, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

// Open implements vfs.FS.
func (d *Disk) Open(name string) (vfs.File, error) {
	node, err := d.lookUp(name)
	return &file{disk: d, node: node}, err
}

// Edit implements vfs.FS.
func (d *Disk) Edit(name string) (vfs.File, error) {
	if f, err := d.Open(name); err == nil {
		return f, nil
	}
	node := new(inode)
	return &file{disk: d, node: node}, d.rename("create", "", name, node)
}

// Create implements vfs.FS.
func (d *Disk) Create(name string) (vfs.File, error) {
	if f, err := d.Open(name); err == nil {
		return f, f.Truncate(0)
	}
	return d.Edit(name)
}

// Names implements vfs.FS.
func (d *Disk) Names(dir string) (names []string, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		if filepath.Dir(name) == dir {
			names = append(names, filepath.Base(name))
		}
	}
	return names, nil
}

// Stat implements vfs.FS.
func (d *Disk) Stat(name string) (vfs.Info, error) {
	node, err := d.lookUp(name)
	if err != nil {
		return vfs.Info{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return vfs.Info{Size: int64(len(node.data)), Modified: time.Now()}, nil
}

func (d *Disk) rename(operation, from, to string, node *inode) error {
	return d.change(operation, func(failing bool) {
		if failing {
			return
		}
		if delete(d.names, from); to != "" {
			d.names[to] = node
		}
	})
}

// Rename implements vfs.FS.
func (d *Disk) Rename(from, to string) error {
	node, err := d.lookUp(from)
	if err != nil {
		return err
	}
	return d.rename("rename", from, to, node)
}

// Remove implements vfs.FS.
func (d *Disk) Remove(name string) error {
	if _, err := d.lookUp(name); err != nil {
		return err
	}
	return d.rename("remove", name, "", nil)
}

// MakeDir implements vfs.FS.
func (d *Disk) MakeDir(string) error { return nil }

// SyncDir implements vfs.FS.
func (d *Disk) SyncDir(dir string) error {
	return d.change("syncdir", func(failing bool) {
		if failing {
			return
		}
		maps.DeleteFunc(d.durable, func(name string, _ *inode) bool { return filepath.Dir(name) == dir })
		for name, node := range d.names {
			if filepath.Dir(name) == dir {
				d.durable[name] = node
			}
		}
	})
}

// Lock implements vfs.FS, and keeps nobody out.
func (d *Disk) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

type file struct {
	disk   *Disk
	node   *inode
	closed bool
}

func (f *file) ReadAt(b []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return 0, fs.ErrClosed
	}
	n := copy(b, f.node.data[min(offset, int64(len(f.node.data))):])
	if n < len(b) {
		return n, io.EOF
	}
	return n, nil
}

func resized(b []byte, size int) []byte {
	return append(b[:min(size, len(b))], make([]byte, max(0, size-len(b)))...)
}

// WriteAt writes half of b when it fails, as a disk that fills up may.
func (f *file) WriteAt(b []byte, offset int64) (int, error) {
	err := f.disk.change("write", func(failing bool) {
		if failing {
			b = b[:len(b)/2]
		}
		n, end := f.node, int(offset)+len(b)
		n.data, n.dirty = resized(n.data, max(len(n.data), end)), append(n.dirty, extent{int(offset), end})
		copy(n.data[offset:], b)
	})
	return len(b), err
}

func (f *file) Truncate(size int64) error {
	return f.disk.change("truncate", func(failing bool) {
		if n := f.node; !failing {
			n.data, n.dirty = resized(n.data, int(size)), append(n.dirty, extent{int(size), len(n.data)})
		}
	})
}

func (f *file) Sync() error {
	return f.disk.change("sync", func(failing bool) {
		n := f.node
		if !failing {
			n.durable = n.writeBack(n.durable)
		}
		n.dirty = nil
	})
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.closed = true
	return nil
}
