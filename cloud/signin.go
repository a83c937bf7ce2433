package cloud

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/trust"
)

// role is what a token may do.
type role string

const (
	anyone   role = "anyone"
	readOnly role = "read-only"
	admin    role = "admin"
)

const (
	signInTimeout = 15 * time.Second
	// unknownTokenRate is how often a second the store is asked on behalf of a token that this node doesn't know.
	unknownTokenRate = 100
)

var errStranger = refuse(http.StatusUnauthorized, "the token is missing or wrong; set BLINKLIST_TOKEN to one from `blinklist token create`, "+
	"to the one that the cloud was started with, or to the contents of admin.token in its data folder")

// bearer is who has signed in.
type bearer struct {
	name string
	role role
	// hash is empty for the start-up token, which is not in the catalog.
	hash    string
	expires int64
}

// signIn also returns the name of a token that it refuses, if that is known.
func (c *Cloud) signIn(r *http.Request, needs role) (bearer, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return bearer{}, errStranger
	}
	hash := trust.SecretHash([]byte(token)) // the time that hashes take to compare tells nothing
	if slices.Contains(c.startTokens, hash) {
		return bearer{name: startToken, role: admin}, nil
	}
	// One that is unknown here may have been made on another node a moment ago.
	if who, _ := c.bearerOf(hash); who.name == "" && (!strings.HasPrefix(token, tokenPrefix) || !c.unknownTokens.Allow()) {
		return bearer{}, errStranger
	}
	if err := c.learnOfRevocations(r.Context()); err != nil {
		return bearer{}, err
	}
	who, err := c.bearerOf(hash)
	if err == nil && needs == admin && who.role != admin {
		err = refuse(http.StatusForbidden, "the token %s is read-only; this takes an admin token", who.name)
	}
	return who, err
}

// learnOfRevocations returns once this node knows of all that any node has confirmed. Its error tells a stranger nothing of the store.
func (c *Cloud) learnOfRevocations(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	if c.unfit() != nil || c.catalog.CatchUp(ctx) != nil {
		return refuse(http.StatusServiceUnavailable, "this node can't check tokens, as it can't reach its store; try another node, or the start-up admin token")
	}
	return nil
}

// bearerOf goes by this node's copy of the catalog.
func (c *Cloud) bearerOf(hash string) (bearer, error) {
	var token catalog.Token
	if c.catalog.Read(func(s *catalog.State) { token = s.Tokens[hash] }); token.Name == "" {
		return bearer{}, errStranger
	}
	who := bearer{token.Name, role(token.Role), hash, token.Expires}
	if state := token.State(c.now()); state != "active" {
		return who, refuse(http.StatusUnauthorized, "the token %s is %s; an admin can make another with `blinklist token create`", token.Name, state)
	}
	return who, nil
}

// lapsed says why a token no longer works, as far as this node has heard.
func (c *Cloud) lapsed(who bearer) (err error) {
	if who.hash != "" {
		_, err = c.bearerOf(who.hash)
	}
	return err
}

// whileValid returns a context that ends, with the refusal as its cause, when a token is revoked or expires.
func (c *Cloud) whileValid(ctx context.Context, who bearer) (context.Context, func()) {
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		for ctx.Err() == nil {
			news := c.catalog.News.Wait()
			if err := c.lapsed(who); err != nil {
				end(err)
			}
			var expiry <-chan time.Time
			if who.expires != 0 { // the wall clock may jump meanwhile
				expiry = time.After(min(time.Duration(who.expires-c.now())*time.Microsecond, tickInterval))
			}
			select {
			case <-news:
			case <-expiry:
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() { end(nil) }
}

func (c *Cloud) serveWhoAmI(w http.ResponseWriter, r *http.Request) error {
	return reply(w, describeBearer(callOf(r).bearer), nil)
}

func describeBearer(who bearer) map[string]any {
	described := map[string]any{"name": who.name, "role": who.role}
	if who.expires != 0 {
		described["expires_at"] = time.UnixMicro(who.expires).UTC().Format(time.RFC3339)
	}
	return described
}

// firstClause leaves out an error's advice.
func firstClause(err error) string {
	clause, _, _ := strings.Cut(fmt.Sprint(err), ";")
	return clause
}
