# `make lint` installs the linters and runs them all. `make format` rewrites what it can.
LINT_PACKAGES := clang-format clang-tidy libomp-dev shellcheck
VENV := $(BUILD)/venv

files_named = $(sort $(foreach pattern,$(1),$(shell find src cuda tests scripts packaging -name '$(pattern)')))
C_FILES = $(call files_named,*.c *.h *.cu *.cuh)
# Tests need no type annotations.
TYPED_FILES = $(filter scripts/%,$(call files_named,*.py))
SHELL_FILES = .ci/run $(call files_named,*.sh *.bash)

# clang cannot parse the C++ headers of a current CUDA, so .cu files are left to nvcc's warnings.
TIDIED := $(filter-out $(BUILD)/%,$(filter %.c,$(ALL_SOURCES)))
TIDIED += $(wildcard tests/fuzz/*.c)

.PHONY: lint lint-deps lint-format lint-layers lint-python lint-shell tidy format
lint-deps:
	@scripts/install-deps.sh $(LINT_PACKAGES)

lint: lint-deps
	@$(MAKE) --no-print-directory --keep-going $(JOBS) lint-format lint-layers lint-python lint-shell tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	@scripts/check_layers.py

lint-python: $(VENV)/installed
	$(VENV)/bin/ruff check --quiet scripts tests
	$(VENV)/bin/ruff format --quiet --diff scripts tests
	$(VENV)/bin/mypy $(TYPED_FILES)

lint-shell:
	shellcheck --external-sources $(SHELL_FILES)

tidy: $(patsubst %,$(BUILD)/%.tidy,$(TIDIED))

# The object file is out of date whenever the source or one of its headers is.
$(BUILD)/%.c.tidy: %.c $(BUILD)/%.c.o .clang-tidy
	@clang-tidy --quiet $< -- $(NN_CPPFLAGS) -Itests $(CUDA_CPPFLAGS) $(CPPFLAGS) -std=c11 \
	    -fopenmp -fno-caret-diagnostics
	@touch $@

$(VENV)/installed: scripts/lint-requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

format: $(VENV)/installed
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format --quiet scripts tests
