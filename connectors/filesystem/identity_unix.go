//go:build unix

package filesystem

import "syscall"

// identity is the same for all the names of one file.
func (l listed) identity() identity {
	stat := l.Sys().(*syscall.Stat_t)
	return identity{device: uint64(stat.Dev), inode: stat.Ino} //nolint:unconvert // its type differs between systems
}
