package vfs

import (
	"fmt"
	"os"
)

// TempFile returns a private file that is gone when it is closed.
func TempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "relay-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room", err)
	}
	return file, os.Remove(file.Name())
}
