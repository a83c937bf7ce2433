package connectors

// Format is one value of a table's 'format' option. It is opaque: the packages below this one
// return formats, to be listed in a Set, and no other module can make one.
type Format interface{ isFormat() }
