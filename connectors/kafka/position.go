package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	positionVersion = 1
	// rememberGone is how long a topic that is no longer listed keeps its offsets, in case only our right to see it went,
	// or an update of the job is taken back.
	rememberGone = 7 * 24 * time.Hour
)

// position is a source's State, as JSON. Its Version is 0 until the source has first found where to start.
type position struct {
	Version int                      `json:"version"`
	Topics  map[string]topicPosition `json:"topics"`
}

type topicPosition struct {
	// ID tells a topic from an earlier one of its name. Brokers before Kafka 2.8 give none.
	ID []byte `json:"id,omitempty"`
	// Next has the offset to read from, for each partition.
	Next []int64   `json:"next"`
	Gone time.Time `json:"gone,omitzero"`
}

func parsePosition(state []byte) (p position, err error) {
	if len(state) > 0 && (json.Unmarshal(state, &p) != nil || p.Version != positionVersion) {
		return p, fmt.Errorf("the stored position is not a Kafka source's of version %d; rename the table to start anew", positionVersion)
	}
	return p, nil
}

func (p position) encode() []byte {
	state, _ := json.Marshal(p) // plain values only
	return state
}

func (p position) offsets() (offsets kadm.Offsets) {
	for name, topic := range p.Topics {
		for partition, next := range topic.Next {
			if topic.Gone.IsZero() {
				offsets.AddOffset(name, int32(partition), next, -1)
			}
		}
	}
	return offsets
}

// listTopics returns those that are subscribed to.
func (s scan) listTopics(ctx context.Context, client *kgo.Client) (kadm.TopicDetails, error) {
	topics, err := kadm.NewClient(client).ListTopics(ctx, s.topics...)
	maps.DeleteFunc(topics, func(name string, _ kadm.TopicDetail) bool { return !s.has(name) })
	for name, topic := range topics {
		if topic.Err != nil {
			return nil, fmt.Errorf("topic %s: %w", name, topic.Err)
		}
	}
	return topics, err
}

// locate fits a position to the topics as they are now, and says what can no longer be read.
func (s scan) locate(ctx context.Context, client *kgo.Client, topics kadm.TopicDetails, old position) (now position, losses []string, err error) {
	now = position{Version: positionVersion, Topics: map[string]topicPosition{}}
	for name, topic := range old.Topics {
		if topics.Has(name) {
			continue
		}
		if topic.Gone.IsZero() {
			if topic.Gone = time.Now(); s.has(name) {
				losses = append(losses, fmt.Sprintf("topic %s is gone, with any records that were not yet read", name))
			}
		}
		if time.Since(topic.Gone) < rememberGone {
			now.Topics[name] = topic
		}
	}
	if len(topics) == 0 {
		return now, losses, nil
	}
	admin := kadm.NewClient(client)
	starts, err := complete(topics)(admin.ListStartOffsets(ctx, topics.Names()...))
	if err != nil {
		return now, nil, err
	}
	ends, err := complete(topics)(admin.ListEndOffsets(ctx, topics.Names()...))
	first := starts
	if err == nil && old.Version == 0 {
		first, err = s.startup(ctx, client, topics, starts)
	}
	if err != nil {
		return now, nil, err
	}
	for name, topic := range topics {
		fitted, lost := old.Topics[name].fit(topic, first[name], starts[name], ends[name])
		now.Topics[name], losses = fitted, append(losses, lost...)
	}
	return now, losses, nil
}

// fit starts the partitions that have no offset yet at first.
func (old topicPosition) fit(topic kadm.TopicDetail, first, starts, ends map[int32]kadm.Offset) (now topicPosition, losses []string) {
	if topic.ID != (kadm.TopicID{}) {
		now.ID = topic.ID[:]
	}
	if old.ID != nil && now.ID != nil && string(old.ID) != string(now.ID) {
		old.Next, losses = nil, append(losses, fmt.Sprintf("topic %s was deleted and created anew, so any records that were not yet read are gone", topic.Topic))
	}
	// Kafka never takes partitions away, so a broker that lists fewer is behind the others.
	now.Next = append(now.Next, old.Next...)
	for p := range int32(len(topic.Partitions)) {
		if int(p) == len(now.Next) {
			now.Next = append(now.Next, first[p].At)
		}
		switch next, start, end := now.Next[p], starts[p].At, ends[p].At; {
		case next < start:
			now.Next[p] = start
			losses = append(losses, fmt.Sprintf("offsets %d to %d of topic %s, partition %d, were deleted before they were read: give it a longer retention", next, start-1, topic.Topic, p))
		case next > end:
			// With an ID we know that it is the same topic, whose earlier records have been counted.
			if now.Next[p] = end; now.ID == nil {
				now.Next[p] = start
			}
			losses = append(losses, fmt.Sprintf("partition %d of topic %s ends at offset %d, before the position %d", p, topic.Topic, end, next))
		}
	}
	return now, losses
}

// complete returns a check that a listing has an offset for each partition.
func complete(topics kadm.TopicDetails) func(kadm.ListedOffsets, error) (kadm.Offsets, error) {
	return func(listed kadm.ListedOffsets, err error) (kadm.Offsets, error) {
		err = cmp.Or(err, listed.Error())
		for name, topic := range topics {
			if err == nil && len(listed[name]) < len(topic.Partitions) {
				err = fmt.Errorf("topic %s: %w", name, kerr.LeaderNotAvailable)
			}
		}
		return listed.Offsets(), err
	}
}

// startup returns where the startup mode puts each partition.
func (s scan) startup(ctx context.Context, client *kgo.Client, topics kadm.TopicDetails, starts kadm.Offsets) (chosen kadm.Offsets, err error) {
	admin := kadm.NewClient(client)
	switch s.mode {
	case "latest-offset":
		return complete(topics)(admin.ListCommittedOffsets(ctx, topics.Names()...))
	case "timestamp":
		return complete(topics)(admin.ListOffsetsAfterMilli(ctx, s.millis, topics.Names()...))
	case "specific-offsets":
		for partition, offset := range s.offsets {
			if _, exists := starts.Lookup(s.topics[0], partition); !exists {
				return nil, fmt.Errorf("'%s' names partition %d, which topic %s lacks", offsetsOption, partition, s.topics[0])
			}
			chosen.AddOffset(s.topics[0], partition, offset, -1)
		}
	case "group-offsets":
		if chosen, err = committedOffsets(ctx, client, s.group, numbers(topics)); err == nil && s.reset == "latest" {
			starts, err = complete(topics)(admin.ListCommittedOffsets(ctx, topics.Names()...))
		}
	}
	starts.Each(func(start kadm.Offset) {
		if _, found := chosen.Lookup(start.Topic, start.Partition); found {
			return
		}
		if chosen.Add(start); err == nil && s.mode == "group-offsets" && s.reset == "none" {
			err = fmt.Errorf("the group %s has no offset for partition %d of topic %s; set '%s' to earliest or latest", s.group, start.Partition, start.Topic, resetOption)
		}
	})
	return chosen, err
}

func numbers(topics kadm.TopicDetails) map[string][]int32 {
	partitions := map[string][]int32{}
	for name, topic := range topics {
		partitions[name] = topic.Partitions.Numbers()
	}
	return partitions
}
