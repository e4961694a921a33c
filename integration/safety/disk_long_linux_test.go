//go:build long

package safety

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// TestDiskFills gives the relay a small tmpfs in a namespace of its own, so it needs user namespaces.
func TestDiskFills(t *testing.T) {
	t.Parallel()
	testFailingDisk(t, "no space left", func(relay *harness.Relay) {
		harness.Check(t, os.Mkdir(relay.DataDir, 0o700))
		const script = `mount -t tmpfs -o size=32m,mode=700 tmpfs "$0" && head -c 28m /dev/zero >"$0/ballast" && exec "$@"`
		cmd := exec.Command("sh", append([]string{"-c", script, relay.DataDir}, relay.Command(t, "serve").Args...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		relay.StartCommand(t, cmd)
		relay.DataDir = fmt.Sprintf("/proc/%d/root%s", relay.PID(), relay.DataDir)
	}, func(relay *harness.Relay) { harness.Check(t, os.Remove(filepath.Join(relay.DataDir, "ballast"))) })
}
