GO ?= go
# Such as v1.2.3. Without it, the go command takes the version from git's tags.
VERSION ?=
STAMP = $(if $(VERSION), -X github.com/blinklist/blinklist/internal/release.stamp=blinklist-version=$(VERSION)=)
BUILD = CGO_ENABLED=0 $(GO) build -trimpath -ldflags='-s -w$(STAMP)'
PLATFORMS = amd64 arm64 armv7
PROGRAMS = blinklist blinklist-edge
PREFIX ?= /usr/local
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null)
TESTFLAGS ?=
BENCHFLAGS ?=
# Which of test/field run under the race detector. All of them take a quarter of an hour.
RACE_FIELD ?= .
SOAK_RUNS ?= 2000
FUZZ_TIME ?= 5m
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

ifneq ($(VERSION),$(shell echo '$(VERSION)' | grep -Ex 'v[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?'))
$(error VERSION must be such as v1.2.3 or v1.2.3-rc.1)
endif

.PHONY: build $(PROGRAMS:%=bin/%) install demo test race compat bench soak soak-sim soak-fuzz lint lint-dashboard dist clean $(PLATFORMS)

build:
	$(BUILD) -o bin/ ./cmd/...

$(PROGRAMS:%=bin/%):
	$(BUILD) -o $@ ./cmd/$(@F)

# It doesn't build, so that it can run as a user who has no Go.
install:
	install -D -t $(DESTDIR)$(PREFIX)/bin $(PROGRAMS:%=bin/%)

demo: build
	bin/blinklist demo

# The longest start first, as they mostly wait.
test:
	$(GO) test $(TESTFLAGS) ./test/system ./...

# The tests of what runs on several goroutines. It needs a C compiler.
race:
	CGO_ENABLED=1 $(GO) test -race -short -timeout 30m $(TESTFLAGS) -run '$(RACE_FIELD)' ./test/field
	CGO_ENABLED=1 $(GO) test -race -short $(TESTFLAGS) ./cloud/... ./edge/... ./offload ./connectors/mqtt \
		./internal/checkpoint ./internal/emit ./internal/ingest ./internal/ledger ./internal/rejects ./internal/streamlog ./internal/netsim ./sim/internal/relay
	CGO_ENABLED=1 $(GO) test -race $(TESTFLAGS) -run 'KeyGroups|Spread|SavedAndReplays|ManyCallers' ./internal/operator ./internal/sandbox ./sim

# Runs these programs with those of another release, by default the last tag.
compat:
	earlier=$$(mktemp -d) && trap 'rm -rf $$earlier' EXIT && \
		git archive $(or $(EARLIER),$$(git describe --tags --abbrev=0)) | tar -xC $$earlier && $(MAKE) -C $$earlier build && \
		BLINKLIST_TEST_EARLIER=$$earlier/bin $(GO) test -count=1 -run DifferentReleases ./test/system

# About 50 minutes, on an otherwise idle machine. BENCHFLAGS=--help lists its flags.
bench:
	$(GO) run ./test/bench $(BENCHFLAGS)

# Long runs. Each takes new seeds, unless BLINKLIST_SEED is set.
soak: soak-sim soak-fuzz

soak-sim: build
	for story in examples/sim/*.yaml; do bin/blinklist sim $$story || exit; done
	bin/blinklist sim --runs $(SOAK_RUNS)

soak-fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | sort | while IFS=': ' read -r file _ target; do \
		echo "$$target in $$(dirname $$file)"; \
		$(GO) test $(TESTFLAGS) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 100x $$(dirname $$file) || exit; \
	done

# This includes go vet.
lint:
	$(GOLANGCI_LINT) run

# Types, lint and format of its JavaScript and CSS. Nothing else needs Node.
lint-dashboard:
	cd cloud/internal/dashboard && npm ci --ignore-scripts --no-audit --no-fund && npm run check

dist: $(PLATFORMS)
	rm -f dist/*.deb dist/*.tar.gz
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) CGO_ENABLED=0 $(GO) run -trimpath ./deploy/pack dist \
		$(foreach platform,$(PLATFORMS),$(PROGRAMS:%=dist/linux-$(platform)/%))

$(PLATFORMS):
	GOOS=linux GOARCH=$(@:armv7=arm) GOARM=7 $(BUILD) -o dist/linux-$@/ ./cmd/...

clean:
	rm -rf bin dist
