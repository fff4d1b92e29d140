PREFIX ?= /usr/local
# The major version to build against, from 19 to 22.
LLVM ?= 22
FUZZ_CASES ?= 1000000
FUZZ_SEED ?= 0
CSMITH_PROGRAMS ?= 1000
# Such as `--only webp --keep target/programs`.
BENCH_FLAGS ?=
# Such as `--libraries lz4 ryu --functions 2000`.
LEARN_FLAGS ?=

# Left to itself, cargo takes the newest LLVM that is installed.
ifneq ($(LLVM),22)
export LLVM_CONFIG ?= llvm-config-$(LLVM)
endif

BUILD_PACKAGES = g++ pkg-config libz3-dev llvm-$(LLVM)-dev libclang-$(LLVM)-dev
RUN_PACKAGES = clang-$(LLVM) lld-$(LLVM) llvm-$(LLVM)
TEST_PACKAGES = $(BUILD_PACKAGES) clang-22 clang-format-22 lld-22 llvm-22-tools z3 cvc5 csmith libcsmith-dev cmake \
	qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross autoconf automake dpkg-dev meson ninja-build \
	graphviz chromium ccache python3 python3-venv
RELEASE = target/release
DEB = target/deb
PROGRAMS = uncast uncast-cc uncast-cxx uncast-ld-shim uncast-llvm-ar uncast-llvm-ranlib uncast-plugin uncast-rustc
VENV = target/venv

.PHONY: build demo install files deb test test-llvm-19 lint prove learn replay bench bench-details fuzz test-programs test-packages

build:
	@sh scripts/packages.sh $(BUILD_PACKAGES)
	cargo build --release --workspace --locked
	ln -sf uncast-cxx $(RELEASE)/uncast-c++

demo: build
	$(RELEASE)/uncast opt examples/brightness.ll

install: build
	@sh scripts/packages.sh $(RUN_PACKAGES)
	$(MAKE) files

# The programs find each other by being in one folder.
files:
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/lib"
	install -m755 $(PROGRAMS:%=$(RELEASE)/%) "$(DESTDIR)$(PREFIX)/bin"
	ln -sf uncast-cxx "$(DESTDIR)$(PREFIX)/bin/uncast-c++"
	ln -sf ../bin/uncast-plugin "$(DESTDIR)$(PREFIX)/lib/libuncast_plugin.so"
	$(RELEASE)/uncast manual "$(DESTDIR)$(PREFIX)/share"

deb: build
	@sh scripts/packages.sh dpkg-dev
	rm -rf "$(DEB)/debian"
	$(MAKE) files DESTDIR="$(DEB)/debian/uncast" PREFIX=/usr
	sh scripts/deb.sh "$(DEB)" $(LLVM)

test-packages:
	@sh scripts/packages.sh $(TEST_PACKAGES)

$(VENV)/ready: scripts/requirements.txt scripts/requirements-dev.txt | test-packages
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q -r scripts/requirements-dev.txt
	touch $@

test: test-packages $(VENV)/ready
	cargo build --workspace --locked
	cargo test --workspace --locked
	python3 scripts/check_csmith.py 4 --uncast target/debug/uncast
	python3 scripts/check_kernels.py 4 --plugin target/debug/libuncast_plugin.so
	python3 scripts/replay.py --only kernels bzip2 --sample 15 --seconds 0.3 --plugin target/debug/libuncast_plugin.so
	$(VENV)/bin/pytest -q

test-llvm-19: export LLVM_CONFIG = llvm-config-19
test-llvm-19: export CARGO_TARGET_DIR = target/llvm-19
test-llvm-19: test-packages
	@sh scripts/packages.sh llvm-19-dev clang-19 lld-19
	cargo build --workspace --locked
	cargo test --locked --test command -- plugin:: builds:: cargo:: ir_files:: real_ir:: vector_loops:: verify::

lint: test-packages $(VENV)/ready
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --no-default-features --lib --examples --locked -- -D warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy

prove: build
	$(RELEASE)/uncast prove --check

learn: build test-packages
	python3 scripts/learn.py $(LEARN_FLAGS)

replay: build test-packages
	python3 scripts/replay.py

bench: build test-packages
	python3 scripts/race_programs.py $(BENCH_FLAGS)

bench-details: build test-packages
	python3 scripts/bench.py
	python3 scripts/race.py
	cargo bench -q --bench evaluator

fuzz: test-packages
	UNCAST_FUZZ_CASES=$(FUZZ_CASES) UNCAST_FUZZ_SEED=$(FUZZ_SEED) \
		cargo test --release --lib --locked -- fuzz enumeration --include-ignored --nocapture

test-programs: build test-packages
	python3 scripts/check_programs.py
	python3 scripts/check_csmith.py $(CSMITH_PROGRAMS)
	python3 scripts/check_kernels.py 250 --race
