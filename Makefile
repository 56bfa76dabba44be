GO ?= go
GOLANGCI_LINT ?= golangci-lint
# Many build jobs export a VERSION of their own.
ifneq ($(origin VERSION),command line)
VERSION := $(shell sh packaging/version.sh)
endif
PREFIX ?= /usr/local
DIST := dist
# ARCHES are the minions that the master carries, and PLATFORMS what `make dist` is for.
ARCHES := amd64 arm64 armv7
PLATFORMS := $(ARCHES:%=linux-%) darwin-amd64 darwin-arm64

PROGRAMS := natron natron-master natron-minion
EMBEDDED := arch/embedded/minions
# A master that carries no minions compiles them with the same file.
MINION_FLAGS := arch/compiled/minion.flags
flags = $(shell sed -n "/^$1/{s|@VERSION@|$(VERSION)|;s/.*/'&'/;p;}" $(MINION_FLAGS))
BUILD := $(GO) build $(call flags,-ldflags)
BUILD_MINION := $(GO) build $(call flags,-)
# Both write the gzip format, and take about as long. The first makes the minion 4% smaller.
DEFLATE ?= $(if $(shell command -v libdeflate-gzip),libdeflate-gzip -12,gzip -9n)
goarch = GOOS=linux GOARCH=$(patsubst armv7,arm,$1)

# Every target compiles alike, so that they share one build cache.
$(foreach variable,$(shell grep '^[A-Z]' $(MINION_FLAGS)),$(eval export $(variable)))
export GOFLAGS := $(shell $(GO) env GOFLAGS 2>/dev/null) -trimpath
export RAPID_SEED ?= 1
export AWS_EC2_METADATA_DISABLED := true

.PHONY: all build minions manual install uninstall dist demo cluster test test-install test-hosts conformance chaos chaos-guards soak limits test-live lint bench proto clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: manual

build: minions
	$(BUILD) -o bin/natron-master ./cmd/master
	$(BUILD) -o bin/natron ./cmd/natron
	$(BUILD_MINION) -o bin/natron-minion ./cmd/minion

minions: $(ARCHES:%=$(EMBEDDED)/natron-minion-linux-%.gz)
	@rm -f $(filter-out $(ARCHES:%=$(EMBEDDED)/natron-minion-linux-%.gz) $(ARCHES:%=$(EMBEDDED)/natron-minion-linux-%.sha256),$(wildcard $(EMBEDDED)/natron-minion-*))

bin/minions/natron-minion-linux-%: FORCE
	$(call goarch,$*) $(BUILD_MINION) -o $@ ./cmd/minion

# Compressing is slow, so it is done only when the checksum has changed.
$(EMBEDDED)/%.gz: bin/minions/%
	@sum=$$(sha256sum < $< | cut -d' ' -f1); \
	if [ ! -f $@ ] || [ "$$sum" != "$$(cat $(EMBEDDED)/$*.sha256)" ]; then \
		$(DEFLATE) < $< > $@ && echo $$sum > $(EMBEDDED)/$*.sha256; \
	fi

# Manual pages and shell completions, from the programs' own --help.
manual: build
	rm -rf bin/manual
	$(GO) run ./packaging/manual bin bin/manual

# Under sudo, or with no Go, this installs what `make` has built. A build by root would leave files that the user cannot replace.
install: $(if $(SUDO_USER),,$(if $(shell command -v $(GO) 2>/dev/null),manual))
	@[ -d bin/manual ] || { echo 'Nothing is built yet: run `make`, without sudo and with Go on PATH, and then this again' >&2; exit 1; }
	MANUAL=bin/manual sh packaging/install.sh bin $(PROGRAMS)

uninstall:
	sh packaging/uninstall.sh

install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

dist: manual bin/tools/nfpm $(PLATFORMS:%=bin/dist/%)
	rm -rf $(DIST)
	sh packaging/dist.sh $(DIST) "$$(bin/natron --version | cut -d' ' -f2)" $(PLATFORMS)

# A packaged minion is the very file that the master carries, so that minion.upgrade finds it current.
bin/dist/linux-%: minions bin/minions/natron-minion-linux-%
	$(call goarch,$*) $(BUILD) -o $@/natron-master ./cmd/master
	$(call goarch,$*) $(BUILD) -o $@/natron ./cmd/natron
	cp bin/minions/natron-minion-linux-$* $@/natron-minion

bin/dist/darwin-%: FORCE
	GOOS=darwin GOARCH=$* $(BUILD) -o $@/natron ./cmd/natron

bin/tools/nfpm: packaging/tools/go.mod
	$(GO) build -C packaging/tools -o ../../$@ github.com/goreleaser/nfpm/v2/cmd/nfpm

demo: build
	@sh examples/demo.sh

cluster: build bin/tools/nats-server
	@examples/cluster/run.sh

# A stock server, for the cluster's example, tests and benchmarks.
bin/tools/nats-server: go.mod
	$(GO) build -ldflags '-s -w' -o $@ github.com/nats-io/nats-server/v2

test: build bin/tools/nats-server test-hosts
	$(GO) test -vet off -p 4 -timeout 12m ./...

# Installs Natron in each way that docs/install.md gives, and runs the main job on each.
test-install: test-hosts
	$(MAKE) dist DIST=bin/test-dist ARCHES=amd64 PLATFORMS=linux-amd64
	$(GO) mod download
	$(GO) test -count 1 -timeout 30m -tags install -run Installed -v ./packaging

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

# Optimising takes minutes, and for other machines the check needs no more than that the source compiles and links.
COMPILE := $(GO) build '-gcflags=all=-N -l -dwarf=false' '-ldflags=-s -w'
# The linter caches findings with their absolute paths, so checkouts cannot share a cache.
lint: export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache
lint:
	$(GOLANGCI_LINT) run ./...
	$(GOLANGCI_LINT) run --build-tags minion --tests=false ./internal/execution
	$(GO) vet ./...
	$(call goarch,amd64) $(GO) build ./...
	$(foreach arch,$(filter-out amd64,$(ARCHES)),$(call goarch,$(arch)) $(COMPILE) ./... &&) true
	GOOS=darwin GOARCH=arm64 $(COMPILE) -o /dev/null ./cmd/natron

# PARTS picks some of the parts in bench/bench_test.go, as in PARTS='ping|states'.
PARTS ?= .*
bench: build bin/tools/nats-server test-hosts
	$(GO) test -count 1 -timeout 1h -run '^$$' -bench 'Natron/^($(PARTS))$$' -benchtime 1x ./bench

# Needs protoc and its standard imports (Debian: protobuf-compiler and libprotobuf-dev).
proto:
	$(GO) build -o bin/tools/protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	protoc --plugin=bin/tools/protoc-gen-go -I proto --go_out=proto --go_opt=paths=source_relative proto/*.proto

clean:
	rm -rf bin dist $(EMBEDDED)/*.gz $(EMBEDDED)/*.sha256
