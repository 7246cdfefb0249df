# make            set up and build build/bin/assay, with the GDN kernels
# make demo       set up and build only what an audit needs, then audit examples/
# make test       make, then run every test that needs no GPU
# make lint       check formatting, lints and types
# make sanitize   run the daemons' tests under ASan and UBSan
# make fuzz       fuzz the judge's reader of candidate messages for FUZZ_SECONDS (needs clang)
# make package    write Debian packages to dist/
# make wheels     write manylinux_2_28 wheels to dist/ (needs micromamba)
# make bundle     pack dist/assay-bundle.tar.gz for a GPU host without gRPC
#
# PYTHON=/path/to/python uses that Python's PyTorch and Triton instead of installing them in .venv.

BUILD ?= build
# The interpreter itself, not a version manager's shim, which would not work in a sandbox.
NAMED_PYTHON = $(shell $(PYTHON) -c 'import sys; print(sys.executable)')
RUNTIME_PYTHON = $(if $(PYTHON),$(NAMED_PYTHON),$(CURDIR)/.venv/bin/python)
FUZZ_SECONDS ?= 600

# Checkouts share one cache. Depend mode spares each miss a run of the preprocessor.
export CCACHE_BASEDIR = $(CURDIR)
export CCACHE_DEPEND = 1
export CCACHE_NOHASHDIR = 1

.PHONY: all setup configure demo test lint sanitize fuzz package wheels bundle clean
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) --parallel $(shell nproc)

setup:
	@ONLY_FOR_AUDITS=$(if $(filter-out demo,$(or $(MAKECMDGOALS),all)),,1) scripts/setup.sh $(PYTHON)

configure: setup
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DPython_EXECUTABLE=$(RUNTIME_PYTHON) \
	  -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
	  -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache

# Some of the examples are wrong on purpose, so status 1 is the expected one.
demo: configure
	cmake --build $(BUILD) --parallel $(shell nproc) --target assay _native runner_package
	$(BUILD)/bin/assay audit examples --fresh --db $(BUILD)/demo.db --label system=demo; test $$? -eq 1
	@echo
	@echo "To see these results in the dashboard, run this and open http://127.0.0.1:7421/"
	@echo "  $(BUILD)/bin/assay coordinator --db $(BUILD)/demo.db --http 127.0.0.1:7421"

test: all
	cmake --build $(BUILD) --parallel $(shell nproc) --target unit_tests
	ctest --test-dir $(BUILD) --parallel $$((2 * $(shell nproc))) --output-on-failure --progress
	scripts/end_to_end.sh $(BUILD)

lint: setup
	scripts/lint.sh $(RUNTIME_PYTHON)

sanitize: all
	scripts/sanitize.sh $(BUILD)

fuzz: configure
	cmake --build $(BUILD) --target generated_sources
	PYTHON=$(RUNTIME_PYTHON) BUILD=$(BUILD) scripts/fuzz.sh $(FUZZ_SECONDS)

package: all
	cpack --config $(BUILD)/CPackConfig.cmake -B dist

wheels:
	@ONLY_PACKAGES=1 scripts/setup.sh
	scripts/wheels.sh $(BUILD)
	scripts/gdn_wheel.sh

bundle: all
	cmake --build $(BUILD) --parallel $(shell nproc) --target gdn_for_bundle
	scripts/bundle.sh pack $(BUILD)

clean:
	rm -rf $(BUILD) dist
