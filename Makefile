# GPU=, DNNL=, MPI= and NCCL= default to what is installed. Set one to 0 to build without it.
CUDA_HOME ?= /usr/local/cuda
NVCC ?= $(or $(shell command -v nvcc),$(wildcard $(CUDA_HOME)/bin/nvcc))
has_header = $(shell $(CC) -E $(2) -include $(1) -x c /dev/null >/dev/null 2>&1 && echo 1 || echo 0)
ifndef GPU
GPU := $(if $(NVCC),1,0)
endif
ifndef DNNL
DNNL := $(call has_header,dnnl.h)
endif
MPI_INCLUDES := $(shell mpicc --showme:incdirs 2>/dev/null)
ifndef MPI
MPI := $(if $(MPI_INCLUDES),1,0)
endif

BUILD ?= build
PROGRAM ?= nn
CFLAGS ?= -O3 -g1
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
NN_CPPFLAGS := -Isrc -iquote . -D_GNU_SOURCE
# The program and the libraries share their objects. Only what nn.h declares is exported.
LIBRARY_FLAGS := -fPIC -fvisibility=hidden
NN_CFLAGS := -std=c11 -fopenmp -fno-math-errno $(LIBRARY_FLAGS) $(WARNINGS)
NN_LIBS := -fopenmp -lstb -lcjson -lexpat -lyaml -ljpeg -lm -ldl -lpthread

SOURCES := $(filter-out src/api/% src/cli/% src/cpu/%,$(wildcard src/*/*.c))
TEST_SOURCES := $(wildcard tests/*.c tests/support/*.c)

include src/cli/build.mk
include src/cpu/build.mk
include src/onnx/build.mk
include src/ranks/build.mk

ifeq ($(GPU),1)
include cuda/build.mk
else
SOURCES += cuda/absent.c
endif

objects = $(patsubst %,$(BUILD)/%.o,$(1))
OBJECTS := $(call objects,$(SOURCES))
TESTS := $(BUILD)/nn-tests
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

include src/api/build.mk
ALL_SOURCES = $(SOURCES) $(CLI_SOURCES) $(API_SOURCES) $(DARKNET_API_SOURCES) $(TEST_SOURCES)

.PHONY: all programs libraries demo deps clean FORCE
.DEFAULT_GOAL := all
all: $(PROGRAM) $(LIBRARIES)
programs: all $(TESTS)

LIBRARY_HEADERS := cjson/cJSON.h expat.h yaml.h jpeglib.h protobuf-c/protobuf-c.h stb/stb_image.h \
                   libavformat/avformat.h libswscale/swscale.h tiffio.h webp/decode.h
libraries:
	@$(CC) $(CPPFLAGS) -E $(addprefix -include ,$(LIBRARY_HEADERS)) -x c /dev/null >/dev/null || \
	    { echo 'A library is missing. Run `make deps` to install it.' >&2; exit 1; }

# Each stamp changes only when its settings do, so that `make GPU=0` after `make` rebuilds.
stamp = @mkdir -p $(@D); echo '$(1)' | cmp -s - $@ || echo '$(1)' > $@
$(BUILD)/compile.stamp: FORCE | libraries
	$(call stamp,$(CC) $(CPPFLAGS) $(CFLAGS) $(LIBRARY_FLAGS) $(WARNINGS))
$(BUILD)/link.stamp: FORCE
	$(call stamp,$(ALL_SOURCES) $(LDFLAGS) $(NN_LIBS))

$(PROGRAM): $(OBJECTS) $(call objects,$(CLI_SOURCES)) $(BUILD)/link.stamp
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(CLI_LIBS) $(NN_LIBS)

$(TESTS): $(OBJECTS) $(call objects,$(API_SOURCES) $(TEST_SOURCES)) $(BUILD)/link.stamp
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(NN_LIBS) -lcmocka

$(BUILD)/%.c.o: %.c $(BUILD)/compile.stamp
	@mkdir -p $(@D)
	$(CC) $(NN_CPPFLAGS) $(CPPFLAGS) $(NN_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/tests/%.o: NN_CPPFLAGS += -Itests
$(BUILD)/src/model/builtin.c.o: cfg/voc.cfg cfg/voc.names data/voc.fp16

deps:
	@scripts/install-deps.sh

demo: deps
	@$(MAKE) --no-print-directory --silent $(JOBS) $(PROGRAM)
	$(abspath $(PROGRAM)) detect data/samples --draw $(BUILD)/demo
	@echo 'The pictures, with their boxes, are in $(BUILD)/demo'

clean:
	rm -rf $(BUILD) $(PROGRAM) $(LIBRARIES) $(LIBRARIES:=.$(ABI_VERSION))

include packaging/build.mk
include scripts/lint.mk
include tests/build.mk
include tests/fuzz/build.mk

-include $(patsubst %.o,%.d,$(call objects,$(ALL_SOURCES)))
