package sql_test

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/sql"
)

func TestRedact(t *testing.T) {
	job := func(options string) string {
		return "CREATE TABLE t (a INT) WITH (" + options + "\n); SELECT * FROM t -- the end"
	}
	for written, want := range map[string]string{
		`'password' /* c */ = 'it''s'`:                           `'password' /* c */ = '***'`,
		`'s3.secret-key' = '${KEY}', 'api-key' = 'a${B}c'`:       `'s3.secret-key' = '${KEY}', 'api-key' = '***${B}***'`,
		`'header.X-Any' = 'x', 'sink.header' = 'true'`:           `'header.X-Any' = '***', 'sink.header' = 'true'`,
		`'properties.sasl.jaas.config' = 'M password="x";'`:      `'properties.sasl.jaas.config' = '***'`,
		`'url' = 'me:pw@broker:1883'`:                            `'url' = '***@broker:1883'`,
		`'url' = 'mqtt://me:p/w@d@broker'`:                       `'url' = 'mqtt://***@broker'`,
		`'url' = 'nats://token@a:4222,nats://token@b:4222'`:      `'url' = 'nats://***@b:4222'`,
		`'url' = 'jdbc:postgresql://db/plant?password=x'`:        `'url' = 'jdbc:postgresql://db/plant?***'`,
		`'url' = 'jdbc:postgresql://db/plant?password=x@y'`:      `'url' = 'jdbc:postgresql://***'`,
		`'url' = 'https://chat/services/KEY'`:                    `'url' = 'https://chat/***'`,
		`'url' = '${CHAT}/services/KEY'`:                         `'url' = '${CHAT}/***'`,
		`'hosts' = 'https://a:9200;https://b:9200'`:              `'hosts' = 'https://a:9200;https://b:9200'`,
		`'a' = 'b' -- 'token' = 'old', see https://me:pw@wiki`:   `'a' = 'b' -- 'token' = '***', see https://***@wiki`,
		`'gateway.key' = 'id', 'credentials-file' = '/etc/nats'`: `'gateway.key' = 'id', 'credentials-file' = '/etc/nats'`,
	} {
		if got := sql.Redact(job(written)); got != job(want) {
			t.Errorf("got  %s\nwant %s", got, job(want))
		}
	}
	if got := sql.Redact(job("'password = 'hunter2'")); strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}
