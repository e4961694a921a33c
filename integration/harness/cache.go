package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

// cachePath names an entry of the user's cache, and creates the folder above it.
func cachePath(t T, elem ...string) string {
	t.Helper()
	root, err := os.UserCacheDir()
	Check(t, err)
	path := filepath.Join(root, "mysql-relay", filepath.Join(elem...))
	Check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	return path
}

// lock waits until no other process or goroutine holds the named lock.
func lock(t T, name string) (unlock func()) {
	t.Helper()
	l := flock.New(cachePath(t, "locks", name))
	Check(t, l.Lock())
	return func() { _ = l.Close() }
}

// Cached returns the named folder of the user's cache, which fill makes the
// first time. A fill that fails or is killed leaves no entry.
func Cached(t T, name string, fill func(dir string)) string {
	t.Helper()
	defer lock(t, name)()
	dir := cachePath(t, name)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	partial := dir + ".partial"
	Check(t, os.RemoveAll(partial))
	Check(t, os.Mkdir(partial, 0o750))
	fill(partial)
	Check(t, os.Rename(partial, dir))
	return dir
}

// FreePort reserves a loopback port until t ends, so that a server can stop and
// come back on it. The range lies below the kernel's ephemeral ports, and a
// lock file keeps other test processes off.
func FreePort(t T) int {
	t.Helper()
	const first, count = 20000, 4000
	for range count {
		port := first + rand.IntN(count)
		l := flock.New(cachePath(t, "locks", fmt.Sprint("port-", port)))
		locked, err := l.TryLock()
		Check(t, err)
		if !locked {
			continue
		}
		probe, err := net.Listen("tcp", loopback(port))
		if err != nil {
			_ = l.Close()
			continue
		}
		Check(t, probe.Close())
		t.Cleanup(func() { _ = l.Close() })
		return port
	}
	t.Fatalf("no free port from %d to %d", first, first+count)
	return 0
}

// Host is where everything listens.
const Host = "127.0.0.1"

func loopback(port int) string { return net.JoinHostPort(Host, strconv.Itoa(port)) }
