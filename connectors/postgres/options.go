// Package postgres writes rows to PostgreSQL and looks them up there, under the names of Flink's JDBC
// connector. docs/postgresql.md and docs/lookups.md describe its options.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/lookup/driver"
)

// Connector returns the 'jdbc' connector.
func Connector() connectors.Connector {
	return connectors.Connector{
		Name:   "jdbc",
		Lookup: driver.Lookup{Options: knownOptions(), Format: "json", NewFetcher: newFetcher},
		Sink: &connectors.SinkSpec{
			Options: knownOptions(), Formats: []string{"json"}, Appends: true, Upserts: true, Guarantee: guarantee, New: newSink,
		},
	}
}

var tableName = regexp.MustCompile(`^(?:[\pL_][\pL\d_$]*|"[^"\x00]+")(?:\.(?:[\pL_][\pL\d_$]*|"[^"\x00]+"))?$`)

func knownOptions() []connectors.Option {
	return []connectors.Option{
		{Name: "url", Required: true, Check: func(value string) error {
			_, err := parseURL(value)
			return err
		}},
		{Name: "table-name", Required: true, Check: func(value string) error {
			if !tableName.MatchString(value) {
				return errors.New(`expected a table or view, such as sites, plant.sites or "Sites"; for a query, create a view in the database`)
			}
			return nil
		}},
		{Name: "username"},
		{Name: "password"},
		{Name: "driver", Check: scalar.Only("org.postgresql.Driver", "no other database is supported")},
	}
}

// libpqNames has the parameters of a JDBC URL that libpq spells otherwise.
var libpqNames = map[string]string{"currentSchema": "search_path", "ApplicationName": "application_name", "connectTimeout": "connect_timeout"}

var parameters = []string{
	"user", "password", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "options", "search_path", "application_name", "connect_timeout",
}

// parseURL returns a JDBC URL as libpq would write it.
func parseURL(value string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimPrefix(value, "jdbc:"))
	if err != nil || u.Scheme != "postgresql" && u.Scheme != "postgres" || u.Host == "" {
		return nil, errors.New("expected jdbc:postgresql://host:port/database; no other database is supported")
	}
	given, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("the URL's parameters can't be read: write name=value&name=value, with special characters percent-encoded")
	}
	query := url.Values{"application_name": {"blinklist"}}
	if ssl, set := given["ssl"]; set && ssl[0] != "false" {
		query.Set("sslmode", "verify-full")
	}
	given.Del("ssl")
	for name, values := range given {
		if renamed, differs := libpqNames[name]; differs {
			name = renamed
		}
		if query[name] = values; !slices.Contains(parameters, name) {
			return nil, fmt.Errorf("the URL has a parameter that is not supported; known: ssl, currentSchema, %s", strings.Join(parameters, ", "))
		}
	}
	u.RawQuery = encode(query)
	return u, nil
}

// encode avoids "+" for a space, which libpq takes as it is.
func encode(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }

// connectionConfig reads the certificate files anew, so that each connection picks up renewed ones.
func connectionConfig(config connectors.Config) (*pgconn.Config, error) {
	u, err := parseURL(config.Options["url"])
	if err != nil {
		return nil, err
	}
	parsed, err := pgconn.ParseConfig(u.String())
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil { // the error itself repeats the URL
			return nil, fmt.Errorf("option 'url': %w", cause)
		}
		return nil, errors.New("option 'url' has a parameter with a wrong value")
	}
	if name, set := config.Options["username"]; set {
		parsed.User = name
	}
	if password, set := config.Options["password"]; set {
		parsed.Password = password
	}
	parsed.DialFunc = config.Dial
	parsed.RuntimeParams["timezone"], parsed.RuntimeParams["client_encoding"] = "UTC", "UTF8"
	return parsed, nil
}

func connect(ctx context.Context, config connectors.Config) (*pgconn.PgConn, error) {
	parsed, err := connectionConfig(config)
	if err != nil {
		return nil, err
	}
	return pgconn.ConnectConfig(ctx, parsed)
}

// disconnect rolls back whatever is not committed.
func disconnect(conn *pgconn.PgConn) {
	if conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = conn.Close(ctx) // the socket is closed in any case
	}
}
