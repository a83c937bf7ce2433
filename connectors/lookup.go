package connectors

// Lookup is a connector's side for lookup joins, which only the cloud and `blinklist run` use. It is opaque: some of the
// connectors below this package have one, and no other module can make one.
type Lookup interface{ isLookup() }
