package vfs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRootKeepsOutOfAnotherUsersFolder(t *testing.T) {
	name, owner := filepath.Join(t.TempDir(), "lock"), max(1, os.Geteuid())
	lock, err := OS.Lock(name)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(lock.Close(), os.Chown(name, owner, -1), checkOwner(name, owner)); err != nil {
		t.Fatal(err)
	}
	if err := checkOwner(name, 0); err == nil || !strings.Contains(err.Error(), "sudo -u") {
		t.Errorf("root gets %v", err)
	}
}
