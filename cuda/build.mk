# The CUDA back end. The runtime is linked statically and the other libraries are loaded on first
# use, so the program starts on a machine that has none of them.

# Machine code for each, and PTX for the last, which later cards compile when they first run it.
CUDA_ARCHS ?= 75 80 90
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v $(lastword $(NVCC)))))..)
NVCCFLAGS ?= -O3

gencode = -gencode=arch=compute_$(1),code=$(2)_$(1)
ARCH_FLAGS := $(foreach arch,$(CUDA_ARCHS),$(call gencode,$(arch),sm)) \
              $(call gencode,$(lastword $(CUDA_ARCHS)),compute)
NN_NVCCFLAGS := -std=c++17 -Isrc -Icuda -I. -Xcompiler=-Wall,-fno-exceptions,-fno-threadsafe-statics \
                $(addprefix -Xcompiler=,$(LIBRARY_FLAGS)) \
                $(if $(WERROR),-Werror=all-warnings -Xcompiler=-Werror)
CUDA_CPPFLAGS := -Icuda -isystem $(CUDA_ROOT)/include -DNN_CUDA_ARCHS='"$(CUDA_ARCHS)"'

ifndef NCCL
NCCL := $(call has_header,nccl.h,-I$(CUDA_ROOT)/include)
endif
UNUSED_SOURCES := cuda/absent.c $(if $(filter 1,$(NCCL)),cuda/nccl_absent.c,cuda/nccl.c)

SOURCES += $(filter-out $(UNUSED_SOURCES),$(wildcard cuda/*.c cuda/*/*.c cuda/*.cu cuda/*/*.cu))
TEST_SOURCES += $(wildcard tests/cuda/*.c)
NN_LIBS += -L$(CUDA_ROOT)/lib64 -L$(CUDA_ROOT)/lib -lcudart_static -lrt -lstdc++

$(BUILD)/cuda/%.c.o: NN_CPPFLAGS += $(CUDA_CPPFLAGS)
$(BUILD)/tests/cuda/%.c.o: NN_CPPFLAGS += $(CUDA_CPPFLAGS)
$(BUILD)/cuda/device_table.c.o: $(BUILD)/nvcc.stamp

# wgmma exists on this one architecture only.
$(BUILD)/cuda/convolution/hopper_%.cu.o $(BUILD)/cuda/training/hopper_%.cu.o: \
    ARCH_FLAGS := $(call gencode,90a,sm)

$(BUILD)/nvcc.stamp: FORCE
	$(call stamp,$(NVCC) $(NN_NVCCFLAGS) $(NVCCFLAGS) $(CUDA_ARCHS))

$(BUILD)/%.cu.o: %.cu $(BUILD)/nvcc.stamp
	@mkdir -p $(@D)
	$(NVCC) $(NN_NVCCFLAGS) $(ARCH_FLAGS) $(NVCCFLAGS) -MMD -MP -MF $(@:.o=.d) -c -o $@ $<
