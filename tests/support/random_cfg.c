#include "support/networks.h"
#include "support/test.h"

typedef struct {
    Random random;
    const char *text;
    Shape *shapes;
    int count;
} Builder;

#define PICK(builder, ...)                                                                         \
    ((const int[]){                                                                                \
        __VA_ARGS__})[random_below(&(builder)->random, COUNT_OF(((const int[]){__VA_ARGS__})))]

static void add(Builder *builder, Shape shape, const char *section) {
    builder->text = text_of("%s%s", builder->text, section);
    builder->shapes[builder->count++] = shape;
}

static Shape last_shape(const Builder *builder) {
    return builder->shapes[builder->count - 1];
}

static const char *any_activation(Builder *builder) {
    static const char *const names[] = {"leaky", "leaky",    "linear", "mish", "swish",
                                        "relu",  "logistic", "relu6",  "tanh"};
    return names[random_below(&builder->random, COUNT_OF(names))];
}

// One with the last layer's width and height.
static int earlier_layer(Builder *builder) {
    for (;;) {
        int index = random_below(&builder->random, builder->count);
        if (same_plane(builder->shapes[index], last_shape(builder)))
            return index;
    }
}

static void add_convolution(Builder *builder, Shape input) {
    int size = PICK(builder, 1, 1, 3, 3, 5),
        stride = input.width > 6 ? PICK(builder, 1, 1, 1, 1, 1, 2) : 1;
    int groups = PICK(builder, 1, 1, 1, 1, input.channels % 2 ? 1 : 2, input.channels);
    int filters = groups > 2 ? groups : groups * PICK(builder, 3, 8, 12, 16, 32, 32, 64);
    int normalize = PICK(builder, 0, 1, 1), dilation = PICK(builder, 1, 1, 1, 1, 2);
    add(builder, (Shape){filters, (input.height - 1) / stride + 1, (input.width - 1) / stride + 1},
        text_of("[convolutional]\nfilters=%d\nsize=%d\nstride=%d\npad=1\ngroups=%d\nbatch_"
                "normalize=%d\ndilation=%d\nactivation=%s\n",
                filters, size, stride, groups, normalize, dilation, any_activation(builder)));
}

static void add_concatenation(Builder *builder) {
    Shape shape = last_shape(builder);
    const char *sources = "-1";
    for (int i = PICK(builder, 1, 1, 2, 3); i > 0 && shape.channels < 200; i--) {
        int index = earlier_layer(builder);
        shape.channels += builder->shapes[index].channels;
        sources = text_of("%s,%d", sources, index);
    }
    add(builder, shape, text_of("[route]\nlayers=%s\n", sources));
}

static void add_branch(Builder *builder) {
    int index = earlier_layer(builder);
    Shape shape = builder->shapes[index];
    int groups = shape.channels % 2 ? 1 : PICK(builder, 1, 1, 2);
    shape.channels /= groups;
    add(builder, shape,
        text_of("[route]\nlayers=%d\ngroups=%d\ngroup_id=%d\n", index, groups,
                random_below(&builder->random, groups)));
    add_convolution(builder, shape);
}

static void add_resampling(Builder *builder) {
    Shape shape = last_shape(builder);
    if (shape.width < 10 && shape.height < 10) {
        add(builder, (Shape){shape.channels, 2 * shape.height, 2 * shape.width},
            "[upsample]\nstride=2\n");
        return;
    }
    int stride = PICK(builder, 1, 1, 2);
    add(builder,
        (Shape){shape.channels, (shape.height - 1) / stride + 1, (shape.width - 1) / stride + 1},
        text_of("[maxpool]\nsize=%d\nstride=%d\n", PICK(builder, 2, 3, 5, 9), stride));
}

static void add_squeeze_and_excite(Builder *builder) {
    Shape shape = last_shape(builder), squeezed = {shape.channels, 1, 1};
    add(builder, squeezed, "[avgpool]\n");
    add(builder, squeezed,
        text_of("[convolutional]\nfilters=%d\nactivation=logistic\n", shape.channels));
    add(builder, shape, "[scale_channels]\nfrom=-3\n");
}

static void add_shortcut(Builder *builder) {
    int source = earlier_layer(builder);
    add(builder, last_shape(builder),
        text_of("[shortcut]\nfrom=%d\nactivation=%s\n", source, any_activation(builder)));
}

const char *random_cfg(uint64_t seed, int layers) {
    Builder builder = {random_seeded(seed), .shapes = scratch((size_t)layers + 4, sizeof(Shape))};
    Shape input;
    input.channels = PICK(&builder, 1, 3, 3, 8);
    input.height = PICK(&builder, 9, 12, 16, 21);
    input.width = PICK(&builder, 11, 16, 19, 32);
    builder.text = text_of("[net]\nwidth=%d\nheight=%d\nchannels=%d\n", input.width, input.height,
                           input.channels);
    add_convolution(&builder, input);
    while (builder.count < layers) {
        switch (random_below(&builder.random, 12)) {
        case 0: add_resampling(&builder); break;
        case 1: add_squeeze_and_excite(&builder); break;
        case 2:
        case 3: add_shortcut(&builder); break;
        case 4:
        case 5:
        case 6: add_concatenation(&builder); break;
        case 7:
        case 8:
        case 9: add_branch(&builder); break;
        default: add_convolution(&builder, last_shape(&builder)); break;
        }
    }
    add_concatenation(&builder);
    return builder.text;
}
