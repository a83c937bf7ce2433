// Package scalar has the checks of options that connectors and formats share, and the rules by which formats read times.
package scalar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/zone"
)

// Options returns a format's options for reading timestamps.
func Options(format string) []connectors.Option {
	return []connectors.Option{
		{Name: format + ".timestamp-unit", Check: func(value string) error {
			_, err := parseUnit(value)
			return err
		}},
		{Name: format + ".time-zone", Check: func(value string) error {
			_, err := zone.Load(value)
			return err
		}},
	}
}

// Check returns what is wrong with the first bad value among options.
func Check(known []connectors.Option, options connectors.Options) error {
	for _, option := range known {
		if value, set := options[option.Name]; set && option.Check != nil {
			if err := option.Check(value); err != nil {
				return fmt.Errorf("'%s': %w", option.Name, err)
			}
		}
	}
	return nil
}

// OneOf returns the check of an option that takes one of a few words, in any letter case.
func OneOf(words ...string) func(string) error {
	return func(value string) error {
		if last := len(words) - 1; !slices.Contains(words, strings.ToLower(value)) {
			return fmt.Errorf("expected '%s' or '%s'", strings.Join(words[:last], "', '"), words[last])
		}
		return nil
	}
}

// Only returns the check of one of Flink's options of which a single value is honoured.
func Only(honoured, reason string) func(string) error {
	return func(value string) error {
		if !strings.EqualFold(value, honoured) {
			return fmt.Errorf("only '%s' is supported: %s", honoured, reason)
		}
		return nil
	}
}

// TimeRules returns what a format's options, which have passed Check, say about timestamps.
func TimeRules(format string, options connectors.Options) column.TimeRules {
	// An option that is not set fails to parse, which leaves its default.
	unit, _ := parseUnit(options[format+".timestamp-unit"])
	location, _ := zone.Load(options[format+".time-zone"])
	return column.TimeRules{Unit: unit, Zone: location}
}

func parseUnit(value string) (time.Duration, error) {
	switch value {
	case "s", "ms", "us", "ns":
		return time.ParseDuration("1" + value)
	}
	return 0, errors.New("expected 's', 'ms', 'us' or 'ns'")
}
