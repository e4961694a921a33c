package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Process is a program running in the background, with its output in a file.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Background starts cmd and kills it when t ends.
func Background(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := startProcess(t, cmd, filepath.Join(t.TempDir(), "output"))
	t.Cleanup(p.Kill)
	return p
}

func startProcess(t T, cmd *exec.Cmd, logPath string) *Process {
	t.Helper()
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Check(t, err)
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.Stderr = log
	dieWithParent(cmd)

	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// The parent-death signal is tied to the thread that forked.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the outcome is in cmd.ProcessState
		}
	}()
	Check(t, <-started)
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends sig, unless the process has exited.
func (p *Process) Signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill is kill -9, and waits for the exit.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop sends SIGTERM and requires a clean exit.
func (p *Process) Stop(t T) {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	if state := p.Wait(t); !state.Success() {
		t.Fatalf("%s after SIGTERM: %v\n%s", p.name(), state, p.tail())
	}
}

// Wait waits for the process to exit by itself.
func (p *Process) Wait(t T) *os.ProcessState {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Signal(syscall.SIGQUIT) // a Go program prints its goroutines
		time.Sleep(time.Second)
		t.Fatalf("%s still runs after %v\n%s", p.name(), Patience, p.Log())
	}
	return p.cmd.ProcessState
}

// Log returns all output so far, that of a server's earlier runs included.
func (p *Process) Log() string {
	out, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(out)
}

// WaitLog waits for a line of output that holds every one of parts, and returns it.
func (p *Process) WaitLog(t T, parts ...string) (found string) {
	t.Helper()
	Eventually(t, func() error {
		for line := range strings.Lines(p.Log()) {
			if ContainsAll(line, parts...) {
				found = line
				return nil
			}
		}
		return fmt.Errorf("%s has logged no line with %q", p.name(), parts)
	})
	return found
}

// ContainsAll reports whether text holds every one of parts.
func ContainsAll(text string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// PeakMiB returns the most memory that the running process has had resident. It needs Linux.
func (p *Process) PeakMiB(t T) float64 {
	t.Helper()
	peak, err := PeakMiB(p.PID())
	Check(t, err)
	return peak
}

// PeakMiB is Process.PeakMiB for any process, which may have ended.
func PeakMiB(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func (p *Process) tail() string {
	lines := strings.Split(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-25):], "\n")
}

// waitServing waits until the process answers SQL at e.
func (p *Process) waitServing(t T, e Endpoint) {
	t.Helper()
	Eventually(t, func() error {
		if !p.Running() {
			t.Fatalf("%s did not start: %v\n%s", p.name(), p.cmd.ProcessState, p.tail())
		}
		_, err := e.TryQuery("SELECT 1")
		return err
	})
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Execute runs cmd to its end, whatever its exit code.
func Execute(t T, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	dieWithParent(cmd)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			t.Fatalf("%v: %v", cmd, err)
		}
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs cmd, requires exit code 0 and returns its standard output.
func Output(t T, cmd *exec.Cmd) string {
	t.Helper()
	r := Execute(t, cmd)
	if r.ExitCode != 0 {
		t.Fatalf("%v: exit code %d\n%s%s", cmd, r.ExitCode, r.Stdout[max(0, len(r.Stdout)-2000):], r.Stderr)
	}
	return r.Stdout
}
