GO ?= go
GOLANGCI_LINT ?= golangci-lint
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)

MODULE := github.com/natron-fleet/natron
ARCHES := amd64 arm64 armv7
EMBEDDED := arch/embedded/minions
BUILD := $(GO) build -ldflags '-s -w -X $(MODULE)/internal/version.release=$(VERSION)'
# Every deploy sends the minion, so it is built small: with inlining only where tight loops need it,
# and without HTTP/2, which its HTTP clients never offer.
INLINED := runtime internal/... sync/... math math/bits crypto/internal/... compress/... hash/... encoding/binary unicode/utf8 strings bytes
BUILD_MINION := $(BUILD) -tags nethttpomithttp2 -gcflags=all=-l $(foreach package,$(INLINED),-gcflags=$(package)=)
goarch = GOOS=linux GOARCH=$(patsubst armv7,arm,$1) GOARM=7

# Every target compiles alike, so that they share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell $(GO) env GOFLAGS) -trimpath
export RAPID_SEED ?= 1
export AWS_EC2_METADATA_DISABLED := true

.PHONY: build minions demo cluster test test-hosts conformance chaos chaos-guards soak limits test-live lint bench proto clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

build: minions
	$(BUILD) -o bin/natron-master ./cmd/master
	$(BUILD) -o bin/natron ./cmd/natron
	$(BUILD_MINION) -o bin/natron-minion ./cmd/minion

minions: $(ARCHES:%=$(EMBEDDED)/natron-minion-linux-%.gz)

bin/minions/natron-minion-linux-%: FORCE
	$(call goarch,$*) $(BUILD_MINION) -o $@ ./cmd/minion

# Compressing is slow, so it is done only when the checksum has changed.
$(EMBEDDED)/%.gz: bin/minions/%
	@sum=$$(sha256sum < $< | cut -d' ' -f1); \
	if [ ! -f $@ ] || [ "$$sum" != "$$(cat $(EMBEDDED)/$*.sha256)" ]; then \
		gzip -9n < $< > $@ && echo $$sum > $(EMBEDDED)/$*.sha256; \
	fi

demo: build
	@sh examples/demo.sh

cluster: build bin/tools/nats-server
	@examples/cluster/run.sh

# A stock server, for the cluster's example, tests and benchmarks.
bin/tools/nats-server: go.mod
	$(GO) build -ldflags '-s -w' -o $@ github.com/nats-io/nats-server/v2

test: build bin/tools/nats-server test-hosts
	$(GO) test -vet off -p 4 -timeout 12m ./...

test-hosts:
	$(GO) run ./internal/testhost/prepare

CASES ?= testdata/salt
conformance:
	@$(GO) run ./internal/conformance/run '$(CASES)'

# ROUNDS of work and faults, from SEED on; docs/chaos.md has the method.
ROUNDS ?= 200
SEED ?= 1
chaos: build bin/tools/nats-server test-hosts
	CHAOS_ROUNDS=$(ROUNDS) CHAOS_SEED=$(SEED) $(GO) test -count 1 -timeout 0 -v -run Invariants ./chaos

# Shows that the checker fails on builds that each lack one guard.
chaos-guards: build bin/tools/nats-server test-hosts
	CHAOS_SEED=$(SEED) $(GO) test -count 1 -timeout 1h -tags guards -v -run Guard ./chaos

MINUTES ?= 20
soak: build test-hosts
	$(GO) test -count 1 -timeout 0 -tags soak -run Soak -v ./soak -length $(MINUTES)m

# Tries the limits that are too costly for `make test`, and prints the peak memory and time of each.
limits: build test-hosts
	$(GO) test -count 1 -timeout 20m -tags limits -run Limit -parallel 1 -v ./internal/e2e

# Creates and destroys real machines. docs/testing.md lists the credentials that it reads.
test-live:
	$(GO) test -count 1 -timeout 30m -tags live -run Live -v ./cloud/...

# These SDKs take minutes to optimise, and the check needs no more than that they compile.
UNOPTIMISED := $(foreach sdk,github.com/aws github.com/vmware,'-gcflags=$(sdk)/...=-N -l -dwarf=false')
# The linter caches findings with their absolute paths, so checkouts cannot share a cache.
lint: export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache
lint:
	$(GOLANGCI_LINT) run ./...
	$(GO) vet ./...
	$(call goarch,amd64) $(GO) build ./...
	$(foreach arch,$(filter-out amd64,$(ARCHES)),$(call goarch,$(arch)) $(GO) build $(UNOPTIMISED) ./... &&) true

# PARTS picks some of the parts in bench/bench_test.go, as in PARTS='ping|states'.
PARTS ?= .
bench: build bin/tools/nats-server test-hosts
	$(GO) test -count 1 -timeout 30m -run '^$$' -bench 'Natron/($(PARTS))' -benchtime 1x ./bench

# Needs protoc and its standard imports (Debian: protobuf-compiler and libprotobuf-dev).
proto:
	$(GO) build -o bin/tools/protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	protoc --plugin=bin/tools/protoc-gen-go -I proto --go_out=proto --go_opt=paths=source_relative proto/*.proto

clean:
	rm -rf bin $(EMBEDDED)/*.gz $(EMBEDDED)/*.sha256
