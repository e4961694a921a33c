//go:build !linux

package wire

import (
	"errors"
	"os"
)

func newMemoryFile() (*os.File, error) { return nil, errors.ErrUnsupported }

func (c *Conn) sendFile(uintptr, int64) error { return errors.ErrUnsupported }
