# ONNX's messages are generated from the system's schema.
ONNX_PROTO ?= /usr/include/onnx/onnx.proto
GENERATED := $(BUILD)/generated

SOURCES += $(GENERATED)/onnx.pb-c.c $(wildcard src/onnx/import/*.c)
NN_CPPFLAGS += -isystem $(GENERATED)
NN_LIBS += -lprotobuf-c

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: $(dir $(ONNX_PROTO))%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

.SECONDARY: $(GENERATED)/onnx.pb-c.c
$(patsubst %,$(BUILD)/%.o,$(wildcard src/onnx/*.c src/onnx/import/*.c tests/onnx*.c)): $(GENERATED)/onnx.pb-c.h
