package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// committedOffsets returns those that a group has for some partitions, once no transaction is about to change them.
// It names the partitions, as a broker that is asked for all leaves out silently those that we may not see.
func committedOffsets(ctx context.Context, client *kgo.Client, group string, partitions map[string][]int32) (offsets kadm.Offsets, err error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = group, true
	for topic, numbers := range partitions {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: numbers})
	}
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("group %s: %w", group, err)
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("group %s: %w", group, err)
			}
			offset := kadm.Offset{Topic: topic.Topic, Partition: p.Partition, At: p.Offset}
			if p.Metadata != nil {
				offset.Metadata = *p.Metadata
			}
			if offset.At >= 0 {
				offsets.Add(offset)
			}
		}
	}
	return offsets, nil
}
