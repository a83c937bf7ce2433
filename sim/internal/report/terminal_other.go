//go:build !linux && !darwin

package report

import (
	"os"
	"time"
)

func terminalColumns(*os.File) int { return 0 }

func realClock() time.Duration { return time.Duration(time.Now().UnixNano()) }
