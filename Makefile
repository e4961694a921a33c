VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# Flags for go test, such as -race, -v or -run NAME.
TESTFLAGS ?=
PACKAGES ?= ./...
# Flags for the benchmark, such as -rows catchup or -size 256MiB.
BENCHFLAGS ?=

LINT_VERSION := 2.12.2
LINT_PREFIX := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mysql-relay/golangci-lint-$(LINT_VERSION)
LINT := $(LINT_PREFIX)/bin/golangci-lint

.PHONY: build dist demo test test-race test-long lint bench

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/relay ./cmd/relay

# GOARCH=arm64 make dist builds for another machine.
dist:
	packaging/dist.sh '$(VERSION)'

demo:
	go run ./integration/demo

# -count=1, because Go's test cache cannot see that the relay binary has changed.
# -vet=off, because lint vets.
test:
	go test -count=1 -vet=off -timeout 20m $(TESTFLAGS) $(PACKAGES)

# The tests left out replay one goroutine thousands of times, which the race detector only slows.
test-race:
	go test -count=1 -vet=off -timeout 1h -race -skip '^Test(CrashAtEveryStep|FaultAtEveryStep|FaultsOnTopOfEachOther)' $(TESTFLAGS) $(PACKAGES)

# Adds the full version matrices, a 4 GiB transaction and 500 faults of chaos.
test-long:
	go test -count=1 -timeout 2h -tags long $(TESTFLAGS) $(PACKAGES)

# Each checkout has its own cache: a shared one replays findings under another
# checkout's paths, which the exclusions in .golangci.yml do not match.
lint: $(LINT)
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/.lint-cache' $(LINT) run $(PACKAGES)

# conda-forge's build arrives in seconds; compiling takes minutes.
$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(LINT_PREFIX) --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

bench:
	@mkdir -p bin
	go run ./integration/bench -plot bin/performance.svg $(BENCHFLAGS)
