package cloud

import (
	"context"
	"math/bits"
	"net/http"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
)

func checkPartitions(partitions int) error {
	if partitions < 1 || partitions > catalog.MaxPartitions || bits.OnesCount(uint(partitions)) != 1 {
		return refuse(http.StatusBadRequest, "there can't be %d partitions; give 1, 2, 4, 8, 16, 32 or 64", partitions)
	}
	return nil
}

// SetPartitions raises the number of partitions, and returns once all of them work. It can never fall again.
func (c *Cloud) SetPartitions(ctx context.Context, partitions int) error {
	if err := checkPartitions(partitions); err != nil {
		return err
	}
	return c.change(ctx, func(s *catalog.State) (*catalog.Event, error) {
		switch {
		case partitions < s.Partitions:
			return nil, refuse(http.StatusConflict, "there are %d partitions, and their number can only grow", s.Partitions)
		case partitions == s.Partitions:
			return nil, nil
		}
		return &catalog.Event{Partitions: partitions}, nil
	})
}

func (c *Cloud) serveGrow(w http.ResponseWriter, r *http.Request) error {
	var request struct{ Partitions int }
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	auditDetail(r, "%d partitions", request.Partitions)
	return reply(w, struct{}{}, c.SetPartitions(r.Context(), request.Partitions))
}
