# libnn.so and libdarknet.so. Each holds the engine, so that either can be copied alone.
API_SOURCES := $(wildcard src/api/*.c)
DARKNET_API_SOURCES := $(wildcard src/api/darknet/*.c)
# It changes only when a program built against the old nn.h would break.
ABI_VERSION := 1
LIBRARIES := $(patsubst %,$(dir $(PROGRAM))lib%.so,nn darknet)

# Darknet's types are called box, image and network.
$(BUILD)/src/api/darknet/%.o: NN_CFLAGS += -Wno-shadow

# Worker threads outlive any model, so the code must stay loaded: nodelete.
link_library = $(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(filter %.o,$^) \
    -Wl,-soname,$(@F).$(ABI_VERSION),--version-script=$(filter %.map,$^) \
    -Wl,--gc-sections,--as-needed,-Bsymbolic-functions,-z,defs,-z,nodelete $(NN_LIBS) && \
    ln -sf $(@F) $@.$(ABI_VERSION)

LIBRARY_INPUTS = $(OBJECTS) $(call objects,$(API_SOURCES)) $(BUILD)/link.stamp
$(dir $(PROGRAM))libnn.so: $(LIBRARY_INPUTS) src/api/exports.map
	$(link_library)
$(dir $(PROGRAM))libdarknet.so: $(LIBRARY_INPUTS) $(call objects,$(DARKNET_API_SOURCES)) \
                                src/api/darknet/exports.map
	$(link_library)
