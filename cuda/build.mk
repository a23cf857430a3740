# The CUDA back end. The runtime is linked statically and the other libraries are loaded on first
# use, so the program starts on a machine that has none of them.

# Machine code for each. Other cards compile PTX when they first run it: later ones that of the
# last, and a Jetson Orin (sm_87) that of sm_80.
CUDA_ARCHS ?= 75 80 90
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v $(lastword $(NVCC)))))..)
NVCCFLAGS ?= -O3

gencode = -gencode=arch=compute_$(1),code=$(2)_$(1)
ARCH_FLAGS := $(foreach arch,$(CUDA_ARCHS),$(call gencode,$(arch),sm)) \
              $(foreach arch,$(sort $(filter 80,$(CUDA_ARCHS)) $(lastword $(CUDA_ARCHS))),$(call gencode,$(arch),compute))
NN_NVCCFLAGS := -std=c++17 -Isrc -Icuda -I. -Xcompiler=-Wall,-fno-exceptions,-fno-threadsafe-statics \
                $(addprefix -Xcompiler=,$(LIBRARY_FLAGS)) \
                $(if $(WERROR),-Werror=all-warnings -Xcompiler=-Werror)

# header_says(HEADER,CONDITION) is 1 if the header exists and the preprocessor finds the condition true.
HASH := \#
header_says = $(shell printf '$(HASH)if !($(2))\n$(HASH)error\n$(HASH)endif\n' | \
    $(CC) $(CPPFLAGS) -E -I$(CUDA_ROOT)/include -include $(1) -x c - >/dev/null 2>&1 && echo 1 || echo 0)
ifndef NCCL
NCCL := $(call has_header,nccl.h,-I$(CUDA_ROOT)/include)
endif
ifndef CUDNN
CUDNN := $(call header_says,cudnn_version.h,CUDNN_MAJOR >= 9)
$(if $(filter 0,$(CUDNN)),$(info Building without cuDNN, since no cuDNN 9 headers were found: training and fp32 will be slow on a GPU.))
endif
ifndef NVDEC
NVDEC := $(call has_header,ffnvcodec/dynlink_cuda.h,$(CPPFLAGS))
$(if $(filter 0,$(NVDEC)),$(info Building without NVDEC, whose headers are in libffmpeg-nvenc-dev: the CPU will decode all video.))
endif
ifndef WGMMA
WGMMA := $(call header_says,cuda_runtime_api.h,CUDART_VERSION >= 12000)
$(if $(filter 0,$(WGMMA)),$(info Building without Hopper's own kernels, which need CUDA 12: an H100 will run the portable ones.))
endif

CUDA_CPPFLAGS := -Icuda -isystem $(CUDA_ROOT)/include -DNN_CUDA_ARCHS='"$(CUDA_ARCHS)"'
# with_or_without(FLAG,FILES,STAND_IN) names the files that the flag leaves out.
with_or_without = $(if $(filter 1,$(1)),$(3),$(filter-out $(3),$(wildcard $(2))))
UNUSED_SOURCES := cuda/absent.c $(call with_or_without,$(NCCL),cuda/nccl.c,cuda/nccl_absent.c) \
                  $(call with_or_without,$(CUDNN),cuda/cudnn/*.c,cuda/cudnn/absent.c) \
                  $(call with_or_without,$(NVDEC),cuda/decode/nvdec*.c,cuda/decode/nvdec_absent.c) \
                  $(call with_or_without,$(WGMMA),cuda/*/hopper_*,cuda/convolution/hopper_absent.c)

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
