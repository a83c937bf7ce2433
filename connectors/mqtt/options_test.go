package mqtt

import (
	"regexp"
	"testing"

	"github.com/blinklist/blinklist/connectors"
)

func plainConfig(topic string, pairs ...string) connectors.Config {
	return broker{options: connectors.Options{"url": "mqtt://broker"}}.config(topic, pairs...)
}

func TestURLs(t *testing.T) {
	for value, want := range map[string]endpoint{
		"broker":                 {host: "broker", address: "broker:1883"},
		"10.0.0.1:1884":          {host: "10.0.0.1", address: "10.0.0.1:1884"},
		"TCP://Broker/":          {host: "broker", address: "broker:1883"},
		"ssl://[::1]":            {host: "::1", address: "[::1]:8883", secure: true},
		"mqtts://ann:a%2Fb@b:99": {host: "b", address: "b:99", secure: true, username: "ann", password: "a/b"},
	} {
		if got, err := parseURL(value); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", value, got, err)
		}
	}
}

func TestBadSourceOptions(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"url", "", "mqtt://host:1883"},
		{"url", "ws://ann:s3cret@broker", "start the URL with"},
		{"url", "mqtt://ann:s3cret/x@broker", "percent-encode"},
		{"url", "mqtt://ann:1#s3cret@broker", "percent-encode"},
		{"url", "broker:99999", "mqtt://host:1883"},
		{"password", "s3cret", "'username'"},
		{"protocol-version", "3", "auto, 5 or 3.1.1"},
		{"tls.ca-file", "ca.pem", "mqtts://"},
		{"client-id", "a\x00", "NUL"},
		{"topic", "a;", "empty"},
		{"topic", "a/#/b", "must come last"},
		{"topic", "a/b+", "whole level"},
		{"topic", "$share/group", "$share/group/filter"},
		{"topic", "a/+;b;+/c", `"a/+" and "+/c" overlap`},
	} {
		_, err := Connector().Source.New(plainConfig("a", c.name, c.value))
		wantError(t, err, c.want)
	}
}

func TestBadSinkOptions(t *testing.T) {
	for want, config := range map[string]connectors.Config{
		"without '+'":    plainConfig("a/+"),
		"0 or 1":         plainConfig("a", "qos", "2"),
		"true nor false": plainConfig("a", "retain", "yes"),
		"needs both":     plainConfig("a", "url", "tls://broker", "tls.key-file", "key.pem"),
	} {
		_, err := Connector().Sink.New(config)
		wantError(t, err, want)
	}
}

func TestOverlap(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a", "a"}: true, {"a/#", "a"}: true, {"#", "a/b"}: true, {"+/b", "a/+"}: true, {"a/+", "a/"}: true,
		{"$share/g/a/+", "a/b"}: true, {"$SYS/#", "$SYS/x"}: true,
		{"a/+", "a"}: false, {"a/+", "a/b/c"}: false, {"a/+/#", "a"}: false, {"a/#", "b/#"}: false, {"#", "$SYS/x"}: false,
	} {
		if overlap(pair[0], pair[1]) != want || overlap(pair[1], pair[0]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func TestFeeds(t *testing.T) {
	for _, c := range []struct {
		sinkURL, topic, sourceURL, filters string
		want                               bool
	}{
		{"${URL}", "air/alerts", "${URL}", "water;air/+", true},
		{"${URL}", "${SITE}/alerts", "${URL}", "#", true},
		{"tcp://ann@broker:1883", "a", "mqtt://broker", "a", true},
		{"${URL}", "alerts", "${URL}", "air/+", false},
		{"${URL}", "a", "${OTHER}", "a", false},
	} {
		sink, source := plainConfig(c.topic, "url", c.sinkURL), plainConfig(c.filters, "url", c.sourceURL)
		if Connector().Sink.Feeds(sink.Options, source.Options) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestClientIDsArePortableAndDistinct(t *testing.T) {
	portable, seen := regexp.MustCompile(`^[0-9a-zA-Z]{1,23}$`), map[string]bool{}
	for _, identity := range []string{"", "", "north/job/air", "south/job/air"} {
		for _, role := range []role{roleSource, roleSink} {
			id := clientID(connectors.Config{Identity: identity}, role)
			if !portable.MatchString(id) || seen[id] {
				t.Errorf("%q is taken or not portable", id)
			}
			seen[id] = true
		}
	}
}

// Another id after an upgrade would strand the broker's session and all that is queued in it.
func TestDerivedClientIDNeverChanges(t *testing.T) {
	if id := clientID(connectors.Config{Identity: "north/job/air"}, roleSource); id != "blinklistJCBKZNNPWPTSGQ" {
		t.Errorf("got %q", id)
	}
}

func TestStateOfAnotherSessionOrVersionIsNotTrusted(t *testing.T) {
	for encoded, trusted := range map[string]bool{
		`{"version":1,"session":"north@broker:1883","filters":["a"]}`: true,
		`{"version":1,"session":"south@broker:1883","filters":["a"]}`: false,
		`{"version":2,"session":"north@broker:1883","filters":["a"]}`: false,
		"\x00\x00": false,
	} {
		s := subscriptions{session: "north@broker:1883"}
		if s.restore([]byte(encoded)); (len(s.held) == 1 && !s.doubtful) != trusted {
			t.Errorf("%q gave %+v", encoded, s)
		}
	}
}
