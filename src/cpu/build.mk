# The vector code is compiled once for each instruction set; src/cpu/device.c picks at run time.
VECTOR_SOURCES := $(wildcard src/cpu/vector/*.c)
VECTOR_SETS := $(if $(filter x86_64%,$(shell $(CC) -dumpmachine)),avx2 avx512)
VECTOR_FLAGS_avx2 := -mavx2 -mfma
VECTOR_FLAGS_avx512 := -mavx512f -mavx512dq -mavx512bw -mfma

SOURCES += $(wildcard src/cpu/*.c) $(VECTOR_SOURCES)
SOURCES += $(foreach set,$(VECTOR_SETS),$(addsuffix .$(set),$(VECTOR_SOURCES)))

# An assembler that knows AMX, as from binutils 2.36 on, also knows VNNI and bf16.
ifeq ($(shell echo tilerelease | $(CC) -c -x assembler -o /dev/null - 2>/dev/null && echo 1),1)
$(BUILD)/src/cpu/%.o: NN_CPPFLAGS += -DASSEMBLES_AMX
endif

ifeq ($(DNNL),1)
SOURCES += $(filter-out %/absent.c,$(wildcard src/cpu/onednn/*.c))
else
SOURCES += src/cpu/onednn/absent.c
endif

$(BUILD)/src/cpu/vector/%.o: NN_CFLAGS += -ffp-contract=fast

define vector_rule
$$(BUILD)/%.c.$(1).o: %.c $$(BUILD)/compile.stamp
	@mkdir -p $$(@D)
	$$(CC) $$(NN_CPPFLAGS) $$(CPPFLAGS) -DVECTOR_SET=$(1) $$(NN_CFLAGS) $$(CFLAGS) $$(VECTOR_FLAGS_$(1)) -MMD -MP -c -o $$@ $$<
endef
$(foreach set,$(VECTOR_SETS),$(eval $(call vector_rule,$(set))))
