package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Version is a MySQL release series.
type Version string

// The series under test.
const (
	MySQL57 Version = "5.7"
	MySQL80 Version = "8.0"
	MySQL84 Version = "8.4"
	MySQL96 Version = "9.6"
)

// Versions lists every series under test, oldest first.
var Versions = []Version{MySQL57, MySQL80, MySQL84, MySQL96}

// releases names what is installed when the machine has no server of a series.
var releases = map[Version]string{MySQL57: "5.7.20", MySQL80: "8.0.33", MySQL84: "8.4.2", MySQL96: "9.6.0"}

var mysqlds sync.Map // Version -> path

// Program returns the path of one of this series' programs, such as mysqld,
// mysql or mysqlbinlog. The server is the one that MYSQLD_84 (and so on) or
// MYSQLD names, or the one on PATH, or else is installed from conda-forge.
func (v Version) Program(t T, name string) string {
	t.Helper()
	found, ok := mysqlds.Load(v)
	if !ok {
		found = v.findOrInstall(t)
		mysqlds.Store(v, found)
	}
	mysqld, _ := found.(string)
	// Distributions put mysqld in sbin and its clients in bin.
	for _, dir := range []string{".", "../bin"} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(mysqld), dir, name)); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not beside %s: install the MySQL %s client programs", name, mysqld, v)
	return ""
}

func (v Version) variable() string { return "MYSQLD_" + strings.ReplaceAll(string(v), ".", "") }

func (v Version) findOrInstall(t T) string {
	t.Helper()
	if named := os.Getenv(v.variable()); named != "" {
		if !v.matches(named) {
			t.Fatalf("%s=%s is not a MySQL %s server", v.variable(), named, v)
		}
		return named
	}
	for _, name := range []string{os.Getenv("MYSQLD"), "mysqld"} {
		if path, err := exec.LookPath(name); err == nil && v.matches(path) {
			return path
		}
	}

	name := "mysql-" + releases[v]
	defer lock(t, name)()
	prefix := cachePath(t, name)
	mysqld := filepath.Join(prefix, "bin", "mysqld")
	if !v.matches(mysqld) {
		v.install(t, prefix)
	}
	return mysqld
}

func (v Version) matches(mysqld string) bool {
	out, err := exec.Command(mysqld, "--no-defaults", "--version").Output()
	return err == nil && strings.Contains(string(out), "Ver "+string(v)+".")
}

func (v Version) install(t T, prefix string) {
	t.Helper()
	packages := []string{"mysql-server=" + releases[v], "mysql-client=" + releases[v]}
	if v == MySQL57 {
		packages = []string{"mysql=" + releases[v]}
	}
	install(t, prefix, "no MySQL "+string(v)+" server found: install one and put mysqld on PATH or name it in "+v.variable(), packages...)
}

// install puts packages from conda-forge into prefix, or fails with advice if nothing can.
func install(t T, prefix, advice string, packages ...string) {
	t.Helper()
	for _, installer := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(installer); err != nil {
			continue
		}
		t.Logf("installing %v into %s with %s", packages, prefix, installer)
		Check(t, os.RemoveAll(prefix))
		args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)
		Output(t, exec.Command(installer, args...))
		return
	}
	t.Fatalf("%s, or install micromamba (https://mamba.readthedocs.io) and it will be fetched for you", advice)
}
