//go:build !wasip1

package plugin

// These let a plug-in's package be built, and its logic be tested, on any machine.

func input() []byte { panic("plugin.Run works only in a module that is built with GOOS=wasip1") }

func write([]byte) {}

func fail(string) {}
