//go:build !unix

package filesystem

import "github.com/cespare/xxhash/v2"

// identity goes by the name, so here only its content shows that a file was renamed.
func (l listed) identity() identity { return identity{inode: xxhash.Sum64String(l.path)} }
