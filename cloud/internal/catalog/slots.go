package catalog

// The id of each gateway and query holds one of MaxPartitions slots, which says whose it is with any
// number of partitions. That is a power of two, so a new partition takes all its slots from one old one.
const MaxPartitions = 64

// PartitionOf returns where an id belongs among so many partitions.
func PartitionOf(id uint64, partitions int) int { return int(id>>1) & (partitions - 1) }

// SlotOf returns an id's slot.
func SlotOf(id uint64) int { return PartitionOf(id, MaxPartitions) }

// InSlot makes an id of a random number. It is never zero.
func InSlot(random uint64, slot int) uint64 { return random&^(2*MaxPartitions-1) | uint64(slot)<<1 | 1 }

// SlotFor deals the slots out to gateways in turn. A name keeps its slot, as a view that is grouped
// by gateway has the rows of all who have had that name together.
func (s *State) SlotFor(name string) int {
	if slot, known := s.slots[name]; known {
		return slot
	}
	return len(s.slots) % MaxPartitions
}
