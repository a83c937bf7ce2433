//go:build !linux

package main

import "syscall"

func childAttributes() *syscall.SysProcAttr { return nil }

func obstacleIn(string) string { return "gateways upgrade themselves only on Linux" }
