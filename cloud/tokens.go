package cloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/trust"
)

const (
	// tokenPrefix lets scanners for leaked secrets find a token. It has a character that no name has.
	tokenPrefix = "blinklist~"
	maxTokens   = 1000
)

var (
	tokenPattern = regexp.MustCompile(tokenPrefix + `\w+`)
	tokenColumns = []column.Field{
		{Name: "name", Type: textType}, {Name: "role", Type: textType}, {Name: "state", Type: textType}, {Name: "created_at", Type: timeType},
		{Name: "created_by", Type: textType}, {Name: "expires_at", Type: timeType}, {Name: "revoked_at", Type: timeType},
	}
)

// withoutTokens is for text in which a token may stand by mistake, as for its name.
func withoutTokens(text string) string { return tokenPattern.ReplaceAllString(text, tokenPrefix+"***") }

func (c *Cloud) serveCreateToken(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Name, Expires string
		Role          role
	}
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	secret := tokenPrefix + rand.Text()
	who := bearer{name: request.Name, role: cmp.Or(request.Role, readOnly), hash: trust.SecretHash([]byte(secret))}
	auditDetail(r, "%s token %s, expires: %s", who.role, who.name, cmp.Or(request.Expires, "never"))
	switch life, err := model.ParseDuration(request.Expires); {
	case !validName.MatchString(who.name):
		return refuse(http.StatusBadRequest, "%.80q can't name a token; use %s", withoutTokens(who.name), nameRule)
	case who.role != readOnly && who.role != admin:
		return refuse(http.StatusBadRequest, "there is no role %.40q; give read-only or admin", who.role)
	case request.Expires == "":
	case err != nil || life <= 0:
		return refuse(http.StatusBadRequest, "a token can't expire after %.40q; give a duration such as 12h, 90d or 1y, or none", request.Expires)
	default:
		who.expires = c.now() + time.Duration(life).Microseconds()
	}
	token := catalog.Token{Name: who.name, Role: string(who.role), Hash: who.hash, Expires: who.expires, CreatedBy: callOf(r).name}
	err := c.catalog.Change(r.Context(), c.now(), func(s *catalog.State) (*catalog.Event, error) {
		return &catalog.Event{Token: &token}, checkRoomForToken(s, token.Name, c.now())
	})
	answer := describeBearer(who)
	answer["token"] = secret
	return reply(w, answer, err)
}

func checkRoomForToken(s *catalog.State, name string, now int64) error {
	active := 0
	for _, token := range s.Tokens {
		if token.State(now) != "active" {
			continue
		}
		if active++; token.Name == name {
			return refuse(http.StatusConflict, "there is a token %s already; choose another name, or run `blinklist token revoke %[1]s` first", name)
		}
	}
	if active >= maxTokens {
		return refuse(http.StatusConflict, "there can be at most %d active tokens; revoke some", maxTokens)
	}
	return nil
}

func (c *Cloud) serveRevokeToken(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	return reply(w, struct{}{}, c.catalog.Change(r.Context(), c.now(), func(s *catalog.State) (*catalog.Event, error) {
		switch token, known := s.TokenNamed(name); {
		case name == startToken:
			return nil, refuse(http.StatusBadRequest, "the start-up token can't be revoked; to replace it, restart every node with another BLINKLIST_TOKEN")
		case !known:
			return nil, refuse(http.StatusNotFound, "there is no token named %.80q; `blinklist token list` shows them all", withoutTokens(name))
		case token.RevokedAt != 0:
			return nil, nil
		}
		return &catalog.Event{RevokedToken: name}, nil
	}))
}

func (c *Cloud) tokenTable() relation {
	table := tableOf(plan.Relation{Name: "_tokens", Columns: tokenColumns}, c.tokenRows)
	table.adminOnly = true
	table.fetch = func(ctx context.Context, _ *reading) error { return c.catalog.CatchUp(ctx) }
	return table
}

func (c *Cloud) tokenRows(*reading) *column.Batch {
	tokens := []catalog.Token{{Name: startToken, Role: string(admin)}}
	c.catalog.Read(func(s *catalog.State) { tokens = slices.AppendSeq(tokens, maps.Values(s.Tokens)) })
	slices.SortFunc(tokens, func(a, b catalog.Token) int { return cmp.Compare(a.Name, b.Name) })
	b := column.NewBatch(tokenColumns)
	for _, token := range tokens {
		for i, text := range []string{token.Name, token.Role, token.State(c.now())} {
			b.Columns[i].AppendString(text)
		}
		appendTime(b.Columns[3], token.CreatedAt)
		appendText(b.Columns[4], token.CreatedBy)
		appendTime(b.Columns[5], token.Expires)
		appendTime(b.Columns[6], token.RevokedAt)
		b.Len++
	}
	return b
}
