package cli

import (
	"github.com/spf13/pflag"

	"github.com/blinklist/blinklist/internal/spelling"
	"github.com/blinklist/blinklist/offload"
)

// SettingsFlags adds a flag for each of a gateway's settings. One that isn't given leaves its field
// zero. Only the spelling is checked here; the ranges are for Settings.Check.
func SettingsFlags(flags *pflag.FlagSet, into *offload.Settings) {
	for _, setting := range spelling.Settings(into) {
		flags.Func(setting.Name, setting.Usage, setting.Set)
	}
}

const onlyTyped = "blinklist/only-typed"

// OnlyTyped keeps the flags that are in the set by now from being read from the environment, where a
// variable that was meant for one gateway would otherwise change a fleet.
func OnlyTyped(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { _ = flags.SetAnnotation(flag.Name, onlyTyped, []string{"true"}) })
}
