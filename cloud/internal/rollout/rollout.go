// Package rollout says which gateways get a change first, and when they have shown that more may. Jobs and
// upgrades of the agent both go by it. It does no I/O and reads no clock. Times are microseconds.
package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/common/model"
)

const (
	maxStages     = 16
	maxStageBytes = 4096
	defaultSoak   = 10 * time.Minute
)

// Gateway is what stages go by.
type Gateway struct {
	Name   string
	Labels map[string]string
}

// Stage adds gateways to those of the stages before it. It is stored as JSON.
type Stage struct {
	// Text is how the operator wrote it.
	Text   string            `json:"text"`
	Names  []string          `json:"names,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Through is the last rank that it has. A share is fixed as one, so a fleet that grows moves no gateway out of it.
	Through uint64 `json:"through,omitempty"`
}

// Plan is a change's stages, after the last of which all gateways get it. It is stored as JSON.
type Plan struct {
	Stages []Stage `json:"stages"`
	// Soak is how long a stage's gateways must be healthy. If Manual, only an operator begins the next.
	Soak   time.Duration `json:"soak"`
	Manual bool          `json:"manual,omitempty"`
	// Seed orders the gateways, so that the same ones aren't always first.
	Seed uint64 `json:"seed"`
	// Begun is how many stages have.
	Begun int `json:"begun"`
}

// New reads the values of --stage and --soak, for a change to some gateways. Its first stage has begun.
func New(stages []string, soak string, gateways []Gateway, seed uint64) (Plan, error) {
	p := Plan{Soak: defaultSoak, Manual: soak == "manual", Seed: seed, Begun: 1}
	if len(stages) == 0 || len(stages) > maxStages {
		return p, fmt.Errorf("a rollout has 1 to %d stages; give them with --stage, such as --stage 1 --stage 10%%", maxStages)
	}
	if p.Manual {
		p.Soak = 0
	} else if soak != "" {
		length, err := model.ParseDuration(soak)
		if p.Soak = time.Duration(length); err != nil {
			return p, fmt.Errorf("a stage can't soak for %.40q; give a duration such as 30s, 10m or 1d, or manual", soak)
		}
	}
	ranks := make([]uint64, len(gateways))
	for i, gateway := range gateways {
		ranks[i] = p.rank(gateway)
	}
	slices.Sort(ranks)
	for _, text := range stages {
		stage, err := parseStage(text, ranks)
		if err == nil && !slices.ContainsFunc(gateways, func(g Gateway) bool { return p.has(stage, g) }) {
			err = errors.New("has none of the gateways that the change is for; `blinklist gateway list` shows their names and labels")
		}
		if err != nil {
			return p, fmt.Errorf("the stage %.80q %w", text, err)
		}
		p.Stages = append(p.Stages, stage)
	}
	return p, nil
}

func parseStage(text string, ranks []uint64) (Stage, error) {
	stage := Stage{Text: text}
	count, err := strconv.Atoi(text)
	names, named := strings.CutPrefix(text, "name:")
	switch {
	case len(text) > maxStageBytes:
		return stage, fmt.Errorf("is over %d bytes; use a label", maxStageBytes)
	case named:
		stage.Names = strings.Split(names, ",")
		return stage, nil
	case strings.Contains(text, "="):
		stage.Labels = map[string]string{}
		for pair := range strings.SplitSeq(text, ",") {
			name, value, _ := strings.Cut(pair, "=")
			stage.Labels[name] = value
		}
		return stage, nil
	case strings.HasSuffix(text, "%"):
		var percent float64
		if percent, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64); percent > 0 && percent <= 100 {
			count = max(1, int(math.Ceil(percent*float64(len(ranks))/100)))
		}
	}
	if err != nil || count < 1 {
		return stage, errors.New("is not a count (5), a share (10%), labels (ring=canary) or names (name:north,south)")
	}
	if stage.Through = math.MaxUint64; count < len(ranks) {
		stage.Through = ranks[count-1]
	}
	return stage, nil
}

func (p Plan) rank(g Gateway) uint64 {
	return cmp.Or(xxhash.Sum64(fmt.Appendf(nil, "%d %s", p.Seed, g.Name)), 1)
}

func (p Plan) has(stage Stage, g Gateway) bool {
	for name, want := range stage.Labels {
		if value, present := g.Labels[name]; !present || value != want {
			return false
		}
	}
	return stage.Labels != nil || slices.Contains(stage.Names, g.Name) || p.rank(g) <= stage.Through
}

// StageOf returns the number, from 1, of the first stage that has a gateway. The rest of the fleet is one after the last.
func (p Plan) StageOf(g Gateway) int {
	for i, stage := range p.Stages {
		if p.has(stage, g) {
			return i + 1
		}
	}
	return len(p.Stages) + 1
}

// Reaches reports whether a gateway's stage has begun.
func (p Plan) Reaches(g Gateway) bool { return p.StageOf(g) <= p.Begun }

// AtLast reports whether the next step gives the change to all gateways.
func (p Plan) AtLast() bool { return p.Begun >= len(p.Stages) }
