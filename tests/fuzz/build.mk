# `make fuzz` runs each parser under libFuzzer, ASan and UBSan; `make fuzz FUZZERS=cfg` runs one.
# What they learn stays in $(BUILD)/fuzz/corpus, and an input that fails in $(BUILD)/fuzz.
FUZZERS ?= $(basename $(notdir $(filter-out %/input.c,$(wildcard tests/fuzz/*.c))))
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang

.PHONY: fuzz
fuzz:
	@scripts/install-deps.sh clang libclang-rt-dev libomp-dev
	@$(MAKE) --no-print-directory $(JOBS) $(addprefix fuzz-,$(FUZZERS)) GPU=0 DNNL=0 \
	    CC='$(FUZZ_CC)' BUILD=$(BUILD)/fuzz CFLAGS='-O1 -g -fsanitize=fuzzer-no-link $(SANITIZERS)'

.SECONDARY: $(call objects,$(wildcard tests/fuzz/*.c))
.PRECIOUS: $(BUILD)/%.fuzzer
# The parsers need none of the CPU's kernels, which take minutes to instrument.
$(BUILD)/parsers.a: $(filter-out $(BUILD)/src/cpu/%,$(OBJECTS))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.fuzzer: $(call objects,tests/fuzz/%.c tests/fuzz/input.c) $(BUILD)/parsers.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(NN_LIBS)

# The sections, keys and choices that a cfg may have, which random edits would rarely spell.
$(BUILD)/words.dict: docs/cfg.md
	grep -oE '`\[?[A-Za-z_0-9]+\]?`' $< | tr '`' '"' | sort -u > $@

$(BUILD)/corpus/onnx/seed0: tests/onnx_graphs.py $(TEST_PYTHON_READY)
	@mkdir -p $(@D)
	$(TEST_PYTHON) $< $(@D)

fuzz-onnx: $(BUILD)/corpus/onnx/seed0

fuzz-%: $(BUILD)/%.fuzzer $(BUILD)/words.dict
	@mkdir -p $(BUILD)/corpus/$*
	OMP_NUM_THREADS=1 $< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$(BUILD)/$*- \
	    -dict=$(BUILD)/words.dict $(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*)

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
