TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
RELEASE := $(TARGET_DIR)/dist/oam-apiserver
LINTERS := cargo-deny shellcheck actionlint
GO_MODULES := e2e scripts/etcd-current
NODE_MODULES := console/node_modules/.package-lock.json
PAGES := console/dist/index.html
# Runs a shell command in console/.
IN_CONSOLE := scripts/tools.sh node && cd console && export PATH="$(CURDIR)/.tools/node:$$PATH" &&

# Set OAM_APISERVER to run or test a binary built elsewhere.
ifndef OAM_APISERVER
OAM_APISERVER := $(TARGET_DIR)/debug/oam-apiserver
BUILD := build
endif
export OAM_APISERVER

.PHONY: help build pages pages-if-possible release run cluster cluster-program test test-rust test-e2e test-console e2e-packages examples differential faults bench lint corpus package-check tools

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

build: pages-if-possible ## Build the server, with the console's pages in it
	cargo build --locked

pages: $(PAGES) ## Build only the console's pages, into console/dist

# Every target that runs Cargo needs this first, or the program would be compiled once without the pages and once with them.
pages-if-possible:
	@if scripts/tools.sh node && $(MAKE) --no-print-directory --silent $(NODE_MODULES); then \
		$(MAKE) --no-print-directory --silent pages; \
	else \
		echo "The console's pages are not built: they need Node.js 20.19 or later, npm and its registry." >&2; \
	fi

$(NODE_MODULES): console/package-lock.json
	$(IN_CONSOLE) npm ci
	touch $@

# Cargo does not notice that the folder has appeared, unless build.rs changes.
$(PAGES): $(NODE_MODULES) console/scripts/build.js console/tsconfig.json $(shell find console/src)
	$(IN_CONSOLE) npm run build
	touch build.rs

release: $(RELEASE) ## Build the fastest server, guided by a profile, as target/dist/oam-apiserver

$(RELEASE): $(PAGES) Cargo.toml Cargo.lock build.rs scripts/release.sh $(shell find src crates e2e/bench e2e/cmd/bench e2e/internal -type f)
	scripts/release.sh $@

run: $(BUILD) ## Serve examples/ and the console without a cluster
	@exec scripts/run.sh "$(OAM_APISERVER)"

cluster: $(BUILD) cluster-program ## Run the server, the controller and the console on a loopback control plane with pretend pods
	@exec .tools/bin/cluster

cluster-program:
	@scripts/tools.sh etcd kube-apiserver kube-controller-manager kubectl helm4
	@go -C e2e build -o ../.tools/bin/cluster ./cmd/cluster

test: test-rust test-e2e test-console ## Run all tests

test-rust: tools pages-if-possible ## Run the Rust tests
	cargo test --locked --workspace

# One package at a time, since each runs control planes of its own. Only migrate, which mostly waits, runs beside them.
# Vetting is left to lint.
test-e2e: tools e2e-packages examples $(BUILD) ## Run the Go tests against a real control plane
	go -C e2e test -count=1 -vet=off -timeout=15m ./suites/migrate & beside=$$!; \
	go -C e2e test -count=1 -vet=off -p=1 -timeout=15m $$(go -C e2e list ./... | grep -v '/migrate$$'); others=$$?; \
	wait $$beside && exit $$others

test-console: pages $(BUILD) cluster-program ## Run the console's tests, in the Chromium that is on PATH or in CHROMIUM
	@command -v "$${CHROMIUM:-chromium}" >/dev/null || { echo "Install Chromium, or set CHROMIUM to its path." >&2; exit 1; }
	$(IN_CONSOLE) npm test

# The Go tests compare one of these with CUE. With the tests' own flags, Cargo builds no dependency a second time.
examples: pages-if-possible
	cargo test --locked --workspace --no-run

# Compiles without linking. Two go commands that start together would each compile what they share.
e2e-packages:
	go -C e2e list -export -deps -test ./... >/dev/null

differential: tools $(BUILD) ## Compare REQUESTS=n random requests with kube-apiserver, from SEED=s
	go -C e2e test -count=1 -timeout=0 -v -run=TestRandomRequests ./oracles/differential -requests=$(or $(REQUESTS),5000) -seed=$(or $(SEED),1)

faults: tools $(BUILD) ## Inject ROUNDS=n faults from SEED=s on each etcd release, and check what clients saw
	go -C e2e test -count=1 -timeout=0 -v -run=TestFaults ./oracles/faults -rounds=$(or $(ROUNDS),100) -seed=$(or $(SEED),1)

# The usual release build is measured, since that is what `cargo install` and `docker build` give.
bench: DEFINITIONS := $(abspath $(or $(CORPUS),$(wildcard ../shared/corpus)))
bench: MEASURED := $(if $(GUIDED),$(RELEASE),$(TARGET_DIR)/release/oam-apiserver)
bench: SCHEMAS := $(abspath $(or $(PACKAGES),$(wildcard ../shared/service-packages)))
bench: pages $(if $(GUIDED),release) ## Measure the release build against CRDs, over ROUNDS=n; CHART=file draws it; GUIDED=1 measures `make release`; CORPUS=dir has the definitions to render; PACKAGES=dir has the schemas for the console's forms; KUBEVELA=program, with CRDS=dir, adds a comparison with KubeVela's controller
	$(if $(GUIDED),,cargo build --locked --release)
	@scripts/tools.sh kube-apiserver kube-controller-manager kubectl etcd-current $(if $(KUBEVELA),helm4)
	OAM_APISERVER=$(MEASURED) go -C e2e run ./cmd/bench -rounds=$(or $(ROUNDS),5) -chart="$(abspath $(CHART))"
	OAM_APISERVER=$(MEASURED) go -C e2e run ./cmd/bench -rounds=$(or $(ROUNDS),5) -scale
	OAM_APISERVER=$(MEASURED) go -C e2e run ./cmd/bench -applications=1000
	OAM_APISERVER=$(MEASURED) go -C e2e run ./cmd/bench -applications=1000 -template-traits
	OAM_APISERVER=$(MEASURED) go -C e2e run ./cmd/bench -applications=1000 -kubevela
	OAM_APISERVER=$(MEASURED) go -C e2e run ./cmd/bench -applications=10000 -releases=10
	$(if $(DEFINITIONS),OAM_APISERVER=$(MEASURED) go -C e2e run ./cmd/bench -rounds=$(or $(ROUNDS),5) -rendering="$(DEFINITIONS)",@echo "Rendering is not measured: give CORPUS=dir with KubeVela's built-in definitions.")
	$(IN_CONSOLE) for script in tests/bench/*.js; do OAM_APISERVER=$(MEASURED) node $$script "$(SCHEMAS)" || exit 1; done
ifdef KUBEVELA
	OAM_APISERVER=$(MEASURED) go -C e2e run ./cmd/bench -applications=200 -beside="$(abspath $(KUBEVELA))" -crds="$(abspath $(or $(CRDS),$(wildcard ../shared/upstream-crds)))" -definitions="$(DEFINITIONS)"
endif

lint: $(NODE_MODULES) ## Check formatting, licences and banned dependencies, and run the linters
	@scripts/tools.sh $(LINTERS)
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	@unformatted=$$(gofmt -l $(GO_MODULES)) && test -z "$$unformatted" || { echo "Run gofmt on: $$unformatted"; exit 1; }
	for module in $(GO_MODULES); do go -C $$module vet ./... || exit 1; done
	$(IN_CONSOLE) npm run lint
	.tools/bin/cargo-deny --locked check --hide-inclusion-graph licenses bans sources
	.tools/bin/shellcheck .ci/run scripts/*.sh certs/*.sh
	.tools/bin/actionlint -shellcheck=.tools/bin/shellcheck .github/workflows/*.yaml

corpus: tools examples $(BUILD) $(if $(PACKAGES),pages) ## Report which manifests under CORPUS=dir are accepted, and run its Applications; CRDS=dir compares fields and caught mistakes with CRDs; RENDERED=dir compares objects with KubeVela's; PACKAGES=dir converts charts and bundles, installs the bundles, and opens each schema as a form
	@test -n "$(CORPUS)" || { echo "Usage: make corpus CORPUS=dir [CRDS=dir] [RENDERED=dir] [PACKAGES=dir]"; exit 2; }
	@go -C e2e build -o ../.tools/bin/corpus ./cmd/corpus
	@.tools/bin/corpus -expected=e2e/oracles/corpus/expected.yaml -crds="$(CRDS)" "$(CORPUS)"
	@go -C e2e build -o ../.tools/bin/cue-comparison ./cmd/cue
	@.tools/bin/cue-comparison "$(CORPUS)"
	@go -C e2e build -o ../.tools/bin/running ./cmd/running
	@.tools/bin/running -layout=e2e/oracles/corpus/expected.yaml -expected=e2e/oracles/running/expected.yaml "$(CORPUS)"
ifdef RENDERED
	@go -C e2e build -o ../.tools/bin/rendering ./cmd/rendering
	@.tools/bin/rendering -definitions="$(CORPUS)" "$(RENDERED)"
endif
ifdef PACKAGES
	@go -C e2e build -o ../.tools/bin/conversion ./cmd/conversion
	@.tools/bin/conversion "$(PACKAGES)"
	@$(IN_CONSOLE) node tests/corpus/run.js "$(abspath $(CORPUS))" "$(abspath $(PACKAGES))"
endif
ifdef CRDS
	@go -C e2e build -o ../.tools/bin/mutation ./cmd/mutation
	@.tools/bin/mutation -crds="$(CRDS)"
endif

package-check: ## Check that cargo install and cargo package give a working server
	scripts/package-check.sh

tools: ## Put etcd, the Kubernetes control plane and kubectl in .tools/bin
	@scripts/tools.sh
