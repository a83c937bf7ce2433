package scenario

// Source is one stream of messages to a gateway's broker: generated, or replayed from files.
type Source struct{}
