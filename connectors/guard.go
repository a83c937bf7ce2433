package connectors

import (
	"fmt"
	"io"
	"net"
	"os"
)

// maxFileBytes has room for every public certificate authority, many times over.
const maxFileBytes = 4 << 20

// Resource is something on a machine, or within its reach, that its owner can keep jobs from.
type Resource struct {
	Kind ResourceKind
	Name string
}

// ResourceKind says what a Resource's name is.
type ResourceKind int

const (
	// File is the path of a file or folder, or a pattern.
	File ResourceKind = iota + 1
	// Host is a host:port to connect to.
	Host
	// Port is a host:port to listen on.
	Port
)

// IsFile is the Reaches of an option whose value is a path.
func IsFile(value string) Resource { return Resource{File, value} }

// Guard keeps a connector within its owner's limits. Its errors name the way out.
type Guard interface {
	// Permit judges a name as it is now. It resolves no host's.
	Permit(Resource) error
	// Open judges the file that it has opened, wherever the path has led.
	Open(path string) (*os.File, error)
}

// Permit is for what is reached in another way than by Dial, Open, ReadFile or Listen, as through a proxy.
func (c Config) Permit(r Resource) error {
	if c.Guard == nil {
		return nil
	}
	return c.Guard.Permit(r)
}

// Open opens a file to read.
func (c Config) Open(path string) (*os.File, error) {
	if c.Guard == nil {
		return os.Open(path)
	}
	return c.Guard.Open(path)
}

// ReadFile returns a file of up to 4 MiB.
func (c Config) ReadFile(path string) ([]byte, error) {
	file, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // nothing was written
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}

// Listen opens a TCP port.
func (c Config) Listen(address string) (net.Listener, error) {
	if err := c.Permit(Resource{Port, address}); err != nil {
		return nil, err
	}
	return net.Listen("tcp", address)
}
