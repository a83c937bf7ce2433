package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/blinklist/blinklist/connectors"
)

const (
	sizeOption                                         = "properties.max.request.size"
	leastBatchBytes, defaultBatchBytes, mostBatchBytes = 512, 1 << 20, 64 << 20
	// positionFormat is the metadata of an offset that is a row's Number.
	positionFormat = "blinklist row number 1"
)

var codecs = map[string]kgo.CompressionCodec{
	"": kgo.SnappyCompression(), "none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// producer is a sink's client, until its first failure.
//
// Each transaction also commits its last row's Number, as the offset of the topic's partition 0 in a group that
// has the transactional id for a name. That needs no topic of ours. The offset expires, but only a write whose
// outcome is unknown depends on it, and that write has just renewed it.
type producer struct {
	client *kgo.Client
	close  func()
	topic  string
	// name is the transactional id, or empty without transactions.
	name string
	// limit is the bytes of the largest batch, and position the Number of the last row known to be written.
	limit    int
	position int64
}

func openProducer(ctx context.Context, config connectors.Config) (p *producer, err error) {
	p = &producer{topic: split(config.Options["topic"], ";")[0], position: -1}
	var limit atomic.Int32
	limit.Store(leastBatchBytes)
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(p.topic), kgo.ProducerLinger(0), kgo.RecordRetries(5),
		kgo.ProducerBatchCompression(codecs[strings.ToLower(config.Options["properties.compression.type"])]),
		kgo.ProducerBatchMaxBytesFn(func(string) int32 { return limit.Load() }), // asked at the first record
	}
	if config.Identity != "" && isTransactional(config.Options) {
		sum := sha256.Sum256([]byte(config.Identity))
		p.name = fmt.Sprintf("%s-%x", cmp.Or(config.Options["sink.transactional-id-prefix"], "blinklist"), sum[:12])
		// This cap makes the client keep to the protocol of explicit steps, which every broker has and commitPosition follows.
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
		options = append(options, kgo.TransactionalID(p.name), kgo.TransactionTimeout(writeTimeout), kgo.MaxVersions(versions))
	}
	if p.client, err = newClient(config, options...); err != nil {
		return nil, err
	}
	p.close = sync.OnceFunc(p.client.Close)
	defer context.AfterFunc(ctx, p.close)()
	if err = p.findLimit(ctx, config.Options); err == nil && p.name != "" {
		err = p.findPosition(ctx)
	}
	limit.Store(int32(p.limit))
	return p, err
}

func (p *producer) findLimit(ctx context.Context, options connectors.Options) error {
	admin := kadm.NewClient(p.client)
	topics, err := admin.ListTopicsWithInternal(ctx, p.topic)
	if err = cmp.Or(err, topics.Error()); err != nil {
		return err
	}
	p.limit, _ = strconv.Atoi(options[sizeOption]) // checked, if set
	p.limit = cmp.Or(p.limit, defaultBatchBytes)
	// Without the right to ask, the option is all that we know.
	described, _ := admin.DescribeTopicConfigs(ctx, p.topic)
	for _, topic := range described {
		for _, setting := range topic.Configs {
			if most, err := strconv.Atoi(setting.MaybeValue()); err == nil && setting.Key == "max.message.bytes" {
				p.limit = max(leastBatchBytes, min(p.limit, most))
			}
		}
	}
	return nil
}

// findPosition first fences the earlier producer, which also ends its transaction. After that the position can't move.
func (p *producer) findPosition(ctx context.Context) error {
	if _, _, err := p.client.ProducerID(ctx); err != nil {
		return fmt.Errorf("transactional id %s: %w", p.name, err)
	}
	offsets, err := committedOffsets(ctx, p.client, p.name, map[string][]int32{p.topic: {0}})
	if stored, found := offsets.Lookup(p.topic, 0); found && stored.Metadata == positionFormat {
		p.position = stored.At
	} else if found {
		return fmt.Errorf("the group %s has an offset that this version of Blinklist didn't write; delete the group", p.name)
	}
	return err
}

// send writes records, of which the last has this Number.
func (p *producer) send(ctx context.Context, records []*kgo.Record, last int64) error {
	defer context.AfterFunc(ctx, p.close)()
	if p.name == "" {
		return p.client.ProduceSync(ctx, records...).FirstErr()
	}
	// The epoch from before the records: had the client renewed it since, some of them would have been aborted.
	id, epoch, err := p.client.ProducerID(ctx)
	if err == nil {
		err = p.client.BeginTransaction()
	}
	if err == nil {
		err = p.client.ProduceSync(ctx, records...).FirstErr()
	}
	if err == nil {
		err = p.commitPosition(ctx, id, epoch, last)
	}
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err == nil {
		p.position = last
	}
	return err
}

// commitPosition adds the position to the open transaction. The client does so only for a member of a group.
func (p *producer) commitPosition(ctx context.Context, id int64, epoch int16, position int64) error {
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = p.name, p.name, id, epoch
	added, err := add.RequestWith(ctx, p.client)
	if err == nil {
		err = kerr.ErrorForCode(added.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("group %s: %w", p.name, err)
	}
	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Offset, partition.Metadata = position, kmsg.StringPtr(positionFormat)
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = p.name, p.name, id, epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition}}}
	committed, err := commit.RequestWith(ctx, p.client)
	if err != nil {
		return fmt.Errorf("group %s: %w", p.name, err)
	}
	for _, topic := range committed.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return fmt.Errorf("group %s: %w", p.name, err)
			}
		}
	}
	return nil
}
