package edge

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

// failureLife is how long a failure keeps an address behind the others.
const failureLife = 10 * time.Minute

// node is one place at which the cloud may answer.
type node struct {
	address string // as in Config.Cloud
	// ip has a port too. It is empty if a proxy resolves the address.
	ip string
	// shared says that the address stands for other IPs too.
	shared bool
}

// roster orders the cloud's addresses, and each one's IPs. It is safe for concurrent use.
type roster struct {
	mutex sync.Mutex
	// failedAt is by address and by IP.
	failedAt map[string]time.Time
}

func (r *roster) noteFailure(n node) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.failedAt == nil {
		r.failedAt = map[string]time.Time{}
	}
	r.failedAt[n.address], r.failedAt[n.ip] = time.Now(), time.Now()
}

func (r *roster) noteSuccess(n node) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.failedAt, n.address)
	delete(r.failedAt, n.ip)
}

// putFailedLast sorts those that have failed behind the rest, the latest last.
func putFailedLast[T any](r *roster, places []T, name func(T) string) []T {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.failedAt, func(_ string, at time.Time) bool { return time.Since(at) > failureLife })
	slices.SortStableFunc(places, func(a, b T) int { return r.failedAt[name(a)].Compare(r.failedAt[name(b)]) })
	return places
}

// byRank is a gateway's own order. Each place is ranked by itself, so when one is added or lost,
// only its share of a fleet moves, and evenly.
func byRank(gateway, a, b string) int {
	return cmp.Compare(xxhash.Sum64String(gateway+" "+a), xxhash.Sum64String(gateway+" "+b))
}

// addresses returns them in the order in which a gateway is to try them.
func (r *roster) addresses(gateway string, all []string) []string {
	ranked := slices.SortedFunc(slices.Values(all), func(a, b string) int { return byRank(gateway, a, b) })
	return putFailedLast(r, slices.Compact(ranked), func(address string) string { return address })
}

// ips does the same for a name's IPs. The resolver knows best whether IPv4 or IPv6 works here, so
// the kind that it put first stays ahead.
func (r *roster) ips(gateway string, resolved []net.Addr) []net.Addr {
	behind := func(a net.Addr) int {
		if isIPv4(a) == isIPv4(resolved[0]) {
			return 0
		}
		return 1
	}
	ranked := slices.SortedFunc(slices.Values(resolved), func(a, b net.Addr) int {
		return cmp.Or(behind(a)-behind(b), byRank(gateway, a.String(), b.String()))
	})
	return putFailedLast(r, ranked, net.Addr.String)
}

func isIPv4(address net.Addr) bool {
	udp, ok := address.(*net.UDPAddr)
	return ok && udp.IP.To4() != nil
}

// hasOthers reports whether the gateway knows of any node but this one.
func (g *Gateway) hasOthers(n node) bool {
	return n.shared || slices.ContainsFunc(g.config.Cloud, func(address string) bool { return address != n.address })
}
