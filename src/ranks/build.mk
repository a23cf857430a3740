# Only Open MPI's header is needed here: the library is loaded at run time.
ifeq ($(MPI),1)
SOURCES := $(filter-out src/ranks/mpi_absent.c,$(SOURCES))
$(BUILD)/src/ranks/%: NN_CPPFLAGS += $(addprefix -isystem ,$(MPI_INCLUDES))
$(BUILD)/tests/ranks.%: NN_CPPFLAGS += -DNN_HAS_MPI
else
SOURCES := $(filter-out src/ranks/mpi.c,$(SOURCES))
endif
