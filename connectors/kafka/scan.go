package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/spelling"
)

const (
	groupOption     = "properties.group.id"
	resetOption     = "properties.auto.offset.reset"
	modeOption      = "scan.startup.mode"
	timestampOption = "scan.startup.timestamp-millis"
	offsetsOption   = "scan.startup.specific-offsets"
	discoveryOption = "scan.topic-partition-discovery.interval"
)

func scanOptions() []connectors.Option {
	return []connectors.Option{
		{Name: "topic-pattern", Check: func(value string) error { _, err := regexp.Compile(value); return err }},
		{Name: groupOption},
		{Name: resetOption, Check: oneOf("earliest", "latest", "none")},
		{Name: "properties.isolation.level", Check: oneOf("read_committed")},
		{Name: modeOption, Check: oneOf("earliest-offset", "latest-offset", "group-offsets", "timestamp", "specific-offsets")},
		{Name: timestampOption, Check: between(0, math.MaxInt64)},
		{Name: offsetsOption, Check: func(value string) error { _, err := parseOffsets(value); return err }},
		{Name: discoveryOption, Check: func(value string) error { _, err := parseDiscovery(value); return err }},
	}
}

// subscription is the topics that a source reads: a list, or else a pattern.
type subscription struct {
	topics  []string
	pattern *regexp.Regexp
}

func parseSubscription(options connectors.Options) (s subscription, err error) {
	pattern := options["topic-pattern"]
	if s.topics = split(options["topic"], ";"); (s.topics == nil) == (pattern == "") {
		return s, errors.New("a Kafka source needs either 'topic' or 'topic-pattern'")
	}
	if pattern != "" {
		s.pattern, err = regexp.Compile("^(?:" + pattern + ")$")
	}
	return s, err
}

func (s subscription) has(topic string) bool {
	return slices.Contains(s.topics, topic) || s.pattern != nil && s.pattern.MatchString(topic)
}

// scan says what a source reads, and where it starts when it has no position.
type scan struct {
	subscription
	mode, group, reset string
	millis             int64
	offsets            map[int32]int64
	// discovery is the time between looks for new topics and partitions.
	discovery time.Duration
}

func parseScan(options connectors.Options) (s scan, err error) {
	if s.subscription, err = parseSubscription(options); err != nil {
		return s, err
	}
	s.mode, s.group, s.reset = strings.ToLower(options[modeOption]), options[groupOption], strings.ToLower(options[resetOption])
	if s.mode == "" && s.group != "" {
		s.mode = "group-offsets"
	}
	for mode, option := range map[string]string{"group-offsets": groupOption, "timestamp": timestampOption, "specific-offsets": offsetsOption} {
		if s.mode == mode && options[option] == "" {
			return s, fmt.Errorf("the startup mode %s needs the option '%s'", mode, option)
		} else if s.mode != mode && options[option] != "" && option != groupOption {
			return s, fmt.Errorf("the option '%s' needs '%s' = '%s'", option, modeOption, mode)
		}
	}
	if s.mode == "specific-offsets" && len(s.topics) != 1 {
		return s, errors.New("the startup mode specific-offsets needs a single 'topic'")
	}
	// These were checked, if they are set.
	s.millis, _ = strconv.ParseInt(options[timestampOption], 10, 64)
	s.offsets, _ = parseOffsets(options[offsetsOption])
	s.discovery, _ = parseDiscovery(cmp.Or(options[discoveryOption], "30 s"))
	return s, nil
}

var specificOffset = regexp.MustCompile(`^partition:(\d{1,9}),\s*offset:(\d{1,18})$`)

func parseOffsets(list string) (map[int32]int64, error) {
	offsets := map[int32]int64{}
	for _, item := range split(list, ";") {
		match := specificOffset.FindStringSubmatch(item)
		if match == nil {
			return nil, errors.New("write them as partition:0,offset:42;partition:1,offset:300")
		}
		partition, _ := strconv.ParseInt(match[1], 10, 32) // few digits
		offsets[int32(partition)], _ = strconv.ParseInt(match[2], 10, 64)
	}
	return offsets, nil
}

func parseDiscovery(value string) (time.Duration, error) {
	interval, err := spelling.Duration(value)
	if err != nil || interval < 100*time.Millisecond {
		return 0, errors.New("write a duration of at least 100 ms, such as 30 s; discovery can't be turned off, as a new partition's records would be missed")
	}
	return interval, nil
}
