package httpserver

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/blinklist/blinklist/connectors"
)

// credentials are the digests of what senders may show. One that is nil matches nothing.
type credentials struct{ token, basic []byte }

func credentialsOf(options connectors.Options) (c credentials) {
	if token := options["token"]; token != "" {
		c.token = digest(token)
	}
	if password := options["password"]; password != "" {
		c.basic = digest(options["username"] + ":" + password)
	}
	return c
}

// digest gives secrets one length, so that the time of a comparison tells nothing.
func digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func (c credentials) admit(r *http.Request) bool {
	if name, password, isBasic := r.BasicAuth(); isBasic {
		return subtle.ConstantTimeCompare(digest(name+":"+password), c.basic) == 1
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	isBearer := strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Token") // as InfluxDB's clients write it
	return isBearer && subtle.ConstantTimeCompare(digest(strings.TrimSpace(token)), c.token) == 1
}

// challenge is for the clients that show their password only when asked.
func (c credentials) challenge(header http.Header) {
	if c.token != nil {
		header.Add("WWW-Authenticate", "Bearer")
	}
	if c.basic != nil {
		header.Add("WWW-Authenticate", `Basic realm="blinklist", charset="UTF-8"`)
	}
}
