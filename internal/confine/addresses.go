package confine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

const anyHost, loopbackName = "*", "localhost"

var (
	namePattern = regexp.MustCompile(`^(\*|(\*\.)?([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z_-][a-z0-9_-]*)$`)

	errAddressRule = errors.New("write HOST or HOST:PORT, such as broker:1883, *.example.com:443, 10.0.0.0/8, [fd00::/8]:1883 or *:8000-8099, " +
		"with commas between, or " + nothing)
)

// addressRule has a name or a network.
type addressRule struct {
	name                string
	network             netip.Prefix
	firstPort, lastPort uint64
}

func parseAddressRule(entry string) (r addressRule, err error) {
	name, ports, err := net.SplitHostPort(entry)
	if err != nil {
		name, ports = strings.TrimSuffix(strings.TrimPrefix(entry, "["), "]"), "*"
	}
	if r.lastPort = math.MaxUint16; ports != "*" {
		first, last, isRange := strings.Cut(ports, "-")
		if !isRange {
			last = first
		}
		r.firstPort, _ = strconv.ParseUint(first, 10, 32)
		r.lastPort, _ = strconv.ParseUint(last, 10, 32)
		if r.firstPort == 0 || r.firstPort > r.lastPort || r.lastPort > math.MaxUint16 {
			return r, errAddressRule
		}
	}
	if ip, isIP := parseIP(name); isIP {
		r.network = netip.PrefixFrom(ip, ip.BitLen())
	} else if r.network, err = netip.ParsePrefix(name); err != nil {
		if r.name = plainName(name); !namePattern.MatchString(r.name) {
			return r, errAddressRule
		}
	}
	return r, nil
}

func plainName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// parseIP gives an address one spelling.
func parseIP(text string) (_ netip.Addr, ok bool) {
	ip, err := netip.ParseAddr(text)
	return ip.Unmap().WithZone(""), err == nil
}

func (r addressRule) hasPort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && r.firstPort <= number && number <= r.lastPort
}

func (r addressRule) matches(address string) bool {
	name, port, err := net.SplitHostPort(address)
	if err != nil || !r.hasPort(port) {
		return false
	}
	if ip, isIP := parseIP(name); isIP {
		return r.name == anyHost || r.network.Contains(ip) || r.name == loopbackName && ip.IsLoopback()
	}
	suffix, wild := strings.CutPrefix(r.name, "*")
	return wild && strings.HasSuffix(plainName(name), suffix) || r.name != "" && r.name == plainName(name)
}

func permitAddress(l list[addressRule], address, verb string) error {
	if !l.allows(func(r addressRule) bool { return r.matches(address) }) {
		return l.refusal(verb + address)
	}
	return nil
}

// dependsOnAddress reports whether a host's name is not allowed, but one of its addresses could be. No other is resolved
// here, as a question about a name can itself carry data off.
func (g *Guard) dependsOnAddress(address string) bool {
	name, port, err := net.SplitHostPort(address)
	_, isIP := parseIP(name)
	return err == nil && !isIP && permitAddress(g.hosts, address, "") != nil &&
		g.hosts.allows(func(r addressRule) bool { return r.network.IsValid() && r.hasPort(port) })
}

// resolve returns those of a host's addresses that are allowed.
func (g *Guard) resolve(ctx context.Context, address string) (allowed []string, err error) {
	found, err := g.machine.ResolveUDP(ctx, address)
	for _, one := range found {
		if permitAddress(g.hosts, one.String(), "") == nil {
			allowed = append(allowed, one.String())
		}
	}
	return allowed, err
}

// Dial connects to the very addresses that it has judged, so a name that changes in between gains nothing.
// A Unix socket counts as a file. Where hosts are limited, it must be among files that are limited too.
func (g *Guard) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if strings.HasPrefix(network, "unix") {
		if g.hosts.limited && !g.files.limited {
			return nil, g.files.refusal("connect to " + address)
		}
		if err := g.permitFile(address, address); err != nil {
			return nil, err
		}
		return g.machine.Dial(ctx, network, address)
	}
	refusal := g.Permit(connectors.Resource{Kind: connectors.Host, Name: address})
	if refusal == nil {
		return g.machine.Dial(ctx, network, address)
	} else if !g.dependsOnAddress(address) {
		return nil, refusal
	}
	allowed, failure := g.resolve(ctx, address)
	for i, one := range allowed {
		conn, err := g.dialShare(ctx, network, one, len(allowed)-i)
		if err == nil {
			return conn, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, cmp.Or(failure, refusal)
}

// dialShare takes only its share of the time, so that an address that is silent leaves some for the others.
func (g *Guard) dialShare(ctx context.Context, network, address string, shares int) (net.Conn, error) {
	if deadline, bounded := ctx.Deadline(); bounded {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(shares))
		defer cancel()
	}
	return g.machine.Dial(ctx, network, address)
}
