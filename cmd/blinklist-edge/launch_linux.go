package main

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// childAttributes keep a release from outliving its launcher, and from getting a terminal's Ctrl-C as well as the launcher's SIGTERM.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// obstacleIn says why no program in a folder can be run, or "".
func obstacleIn(dir string) string {
	var mounted unix.Statfs_t
	if unix.Statfs(dir, &mounted) == nil && mounted.Flags&unix.ST_NOEXEC != 0 {
		return "its data folder is mounted noexec; mount " + dir + " with exec, and restart the gateway"
	}
	return ""
}
