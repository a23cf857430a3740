CLI_SOURCES := $(wildcard src/cli/*.c src/cli/*/*.c)

# See openmp.c. The program exports its libgomp, so that oneDNN shares its threads. A compiler with
# another OpenMP runtime keeps that runtime's defaults.
STATIC_GOMP := $(if $(findstring clang,$(shell $(CC) --version)),,$(wildcard $(shell $(CC) -print-file-name=libgomp.a)))
ifneq ($(STATIC_GOMP),)
CLI_LIBS := -Wl,--whole-archive $(STATIC_GOMP) -Wl,--no-whole-archive,--dynamic-list=src/cli/openmp.list,--as-needed
endif
