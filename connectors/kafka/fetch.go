package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	// fetchWait is how long a broker holds a fetch that it has nothing for. A round waits for its slowest broker.
	fetchWait = 250 * time.Millisecond
	// A broker sends no batch for offsets that compaction has removed from a partition's end, but also when its tiered storage
	// is slow. So it is asked emptyFetches times, with the wait slowFetchWait, before they are taken for removed.
	emptyFetches, slowFetchWait = 5, 2 * time.Second
	// fetchBytes is shared among the partitions. A broker exceeds a partition's share to send one whole batch.
	fetchBytes, mostPartitionBytes = 8 << 20, 1 << 20
	unknown                        = math.MaxInt64
)

// partition is what has been fetched from one.
//
// We fetch ourselves, since the client's consumer doesn't say when a partition has nothing more. Without that, neither
// the order in time nor a probe could tell a slow partition from one that ends in aborted or compacted records.
type partition struct {
	topic          string
	name           []byte // the topic, for messages
	id             kadm.TopicID
	number, leader int32
	// held have been fetched and not yet handed on. The next fetch, at offset fetched, comes once there are none.
	held    []record
	fetched int64
	// end is where its readable records ended at the last fetch. goal is where all did at the first since a probe,
	// with those that an open transaction holds back.
	end, goal int64
	// empties counts the answers with no batch, though there are offsets before end, since that or fetched has moved.
	empties int
	// gap tells of what the last fetch skipped, until that has been reported.
	gap string
}

type record struct {
	from   *partition
	offset int64
	value  []byte
	// time is the latest timestamp among it and those before it in its fetch, so that sorting keeps a partition's order.
	time int64
}

// next is the offset of the first record that has not been handed on.
func (p *partition) next() int64 {
	if len(p.held) > 0 {
		return p.held[0].offset
	}
	return p.fetched
}

func (p *partition) isBehind() bool { return p.fetched < p.end && p.empties < emptyFetches }

func (p *partition) isShortOfGoal() bool {
	return p.next() < p.goal && (p.empties < emptyFetches || p.end < p.goal)
}

type partitions []*partition

func newPartitions(topics kadm.TopicDetails, at position) (all partitions) {
	for _, topic := range topics.Sorted() {
		for _, p := range topic.Partitions.Sorted() {
			all = append(all, &partition{
				topic: topic.Topic, name: []byte(topic.Topic), id: topic.ID, number: p.Partition, leader: p.Leader,
				fetched: at.Topics[topic.Topic].Next[p.Partition], end: unknown, goal: unknown,
			})
		}
	}
	return all
}

// match reports whether the topics still have just these partitions.
func (all partitions) match(topics kadm.TopicDetails) bool {
	count := 0
	topics.EachPartition(func(kadm.PartitionDetail) { count++ })
	return count == len(all) && !slices.ContainsFunc(all, func(p *partition) bool { return !topics.Has(p.topic) || topics[p.topic].ID != p.id })
}

// fetch asks the leaders for more of each partition that holds no records. It waits for new ones only if there is no other work.
func (all partitions) fetch(ctx context.Context, client *kgo.Client, decompressor kgo.Decompressor) error {
	wait, byLeader := fetchWait, map[int32]partitions{}
	for _, p := range all {
		if len(p.held) > 0 || p.isBehind() || p.goal == unknown {
			wait = 0
		}
		if len(p.held) == 0 {
			byLeader[p.leader] = append(byLeader[p.leader], p)
		}
	}
	var group errgroup.Group
	for leader, asked := range byLeader {
		group.Go(func() error {
			if leader < 0 {
				return asked[0].fail(kerr.LeaderNotAvailable)
			}
			wait := wait
			if slices.ContainsFunc(asked, func(p *partition) bool { return p.isBehind() && p.empties > 0 }) {
				wait = slowFetchWait
			}
			response, err := asked.request(wait, min(mostPartitionBytes, fetchBytes/len(all))).RequestWith(ctx, client.Broker(int(leader)))
			if err != nil {
				return err
			}
			return asked.take(response, decompressor)
		})
	}
	return group.Wait()
}

func (all partitions) request(wait time.Duration, share int) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, fetchBytes
	request.IsolationLevel, request.SessionEpoch = 1, -1 // read_committed, and no session
	for i, p := range all {
		if i == 0 || all[i-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.topic, TopicID: p.id})
		}
		asked, topic := kmsg.NewFetchRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = p.number, p.fetched, int32(share)
		topic.Partitions = append(topic.Partitions, asked)
	}
	return request
}

func (all partitions) take(response *kmsg.FetchResponse, decompressor kgo.Decompressor) error {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	var answered partitions
	bytes := 0
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			// Old versions name a topic, and new ones give its ID.
			i := slices.IndexFunc(all, func(p *partition) bool {
				return p.number == answer.Partition && (p.topic == topic.Topic || topic.Topic == "" && p.id == topic.TopicID)
			})
			if i < 0 {
				continue
			}
			if err := all[i].take(&answer, decompressor); err != nil {
				return err
			}
			answered, bytes = append(answered, all[i]), bytes+len(answer.RecordBatches)
		}
	}
	for _, p := range answered {
		if bytes == 0 && p.isBehind() { // otherwise its batch may not have fitted beside another's
			p.empties++
		}
	}
	return nil
}

func (p *partition) take(answer *kmsg.FetchResponseTopicPartition, decompressor kgo.Decompressor) error {
	options := kgo.ProcessFetchPartitionOpts{Offset: p.fetched, IsolationLevel: kgo.ReadCommitted(), Topic: p.topic, Partition: p.number}
	got, next := kgo.ProcessFetchPartition(options, answer, decompressor, nil)
	if huge, is := errors.AsType[*kgo.ErrDecompressTooLarge](got.Err); is && len(got.Records) == 0 {
		next, p.gap = huge.NextOffset, fmt.Sprintf("offsets %d to %d of topic %s, partition %d, were skipped, as their batch unpacks to more than %d MiB: "+
			"have its producer send smaller ones", huge.Offset, huge.NextOffset-1, p.topic, p.number, mostBatchBytes>>20)
	} else if got.Err != nil && !is {
		return p.fail(got.Err)
	}
	if next != p.fetched || got.LastStableOffset != p.end {
		p.empties = 0
	}
	if p.fetched, p.end = next, got.LastStableOffset; p.goal == unknown {
		p.goal = got.HighWatermark
	}
	latest := int64(math.MinInt64)
	for _, r := range got.Records {
		if latest = max(latest, r.Timestamp.UnixMilli()); r.Value != nil { // a tombstone is no row
			p.held = append(p.held, record{from: p, offset: r.Offset, value: r.Value, time: latest})
		}
	}
	return nil
}

func (p *partition) fail(err error) error {
	return fmt.Errorf("topic %s, partition %d, offset %d: %w", p.topic, p.number, p.fetched, err)
}

// due returns, in the order of time, the held records that no partition with a backlog can still come before.
func (all partitions) due() (records []record) {
	horizon := int64(math.MaxInt64)
	for _, p := range all {
		if p.isBehind() && len(p.held) == 0 {
			return nil
		} else if p.isBehind() {
			horizon = min(horizon, p.held[len(p.held)-1].time)
		}
	}
	for _, p := range all {
		for _, r := range p.held {
			if r.time > horizon {
				break
			}
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.time, b.time) })
	return records
}
