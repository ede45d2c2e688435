# The front door. CMake does the building; tools/need installs what each target is missing.
BUILD ?= build
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=
JOBS := $(shell nproc)
PYTEST := WEIR_BINARY=$(abspath $(BUILD))/weir build/venv/bin/pytest -q -n $(JOBS) $(PYTEST_FLAGS)

.PHONY: all run test test-sanitized test-real fuzz bench evaluate lint clean

all:
	@tools/need build
	@cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) --parallel $(JOBS) -- --no-print-directory

include packaging/rules.mk

run: all
	$(BUILD)/weir serve

test: build/venv/ready tests/e2e/node/node_modules/.package-lock.json
	@$(MAKE) --no-print-directory all CMAKE_FLAGS="$(CMAKE_FLAGS) -DWEIR_TESTS=ON"
	ctest --test-dir $(BUILD) --output-on-failure --parallel $(JOBS)
	$(PYTEST)

test-sanitized:
	@$(MAKE) --no-print-directory test BUILD=build/sanitized CMAKE_FLAGS="$(CMAKE_FLAGS) -DWEIR_SANITIZE=address,undefined"

test-real: all build/venv/ready
	tests/real/run

fuzz:
	tests/fuzz/run

bench: build/bench-venv/ready
	@tools/need bench
	@$(MAKE) --no-print-directory all CMAKE_FLAGS="$(CMAKE_FLAGS) -DWEIR_BENCH=ON"
	python3 bench/run.py --build $(BUILD) $(BENCH_FLAGS)
	python3 bench/jobs.py --build $(BUILD)
	python3 bench/cluster.py --build $(BUILD)
	build/bench-venv/bin/python bench/search.py --build $(BUILD)

evaluate: all build/bench-venv/ready
	build/bench-venv/bin/python bench/semantic.py --build $(BUILD)

lint: build/venv/ready tests/e2e/node/node_modules/.package-lock.json console/node_modules/.package-lock.json
	tools/lint

clean:
	rm -rf build tests/e2e/node/node_modules console/node_modules

build/venv/ready: tests/requirements.txt
build/bench-venv/ready: bench/requirements.txt
build/venv/ready build/bench-venv/ready:
	@tools/need build test
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $^
	@touch $@

tests/e2e/node/node_modules/.package-lock.json: tests/e2e/node/package-lock.json | build/venv/ready
	cd tests/e2e/node && npm ci --silent --no-audit --no-fund

console/node_modules/.package-lock.json: console/package-lock.json | build/venv/ready
	cd console && npm ci --silent --no-audit --no-fund --ignore-scripts
