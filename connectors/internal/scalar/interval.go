package scalar

import (
	"fmt"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/plan"
)

// Interval reads how often something is done.
func Interval(value string, least time.Duration) (time.Duration, error) {
	interval, ok := plan.ParseDuration(value)
	if !ok || interval < least {
		return 0, fmt.Errorf("expected a duration of at least %d ms, such as '10 s'", least.Milliseconds())
	}
	return interval, nil
}

// IntervalOption returns an option that Interval reads.
func IntervalOption(name string, least time.Duration) connectors.Option {
	return connectors.Option{Name: name, Check: func(value string) error {
		_, err := Interval(value, least)
		return err
	}}
}
