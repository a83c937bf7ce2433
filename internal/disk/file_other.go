//go:build !linux

package disk

import "os"

func forAppending(file *os.File) File { return file }
