#include "train/loader.h"

#include "base/alloc.h"
#include "train/augmentation.h"
#include "train/picture_cache.h"

enum { ORDERS = 3 };
// Branches of the seed, apart from those that layers and iterations take.
enum { PICTURE_DRAWS = -1, SIZE_DRAWS = -2 };
enum { ITERATIONS_PER_SIZE = 10, LAST_ITERATIONS = 100 };

struct Loader {
    Device *device;
    LoaderOptions options;
    Planner planner;
    PictureCache *cache;
    Mirror orders[ORDERS]; // plans, then truths; the host fills one while others are in use
    int order;
    int *box_counts;
    int classes;    // of a classifier
    float *targets; // `classes` for each picture
};

static Random draws(uint64_t seed, int purpose, int number) {
    return random_branch(random_branch(random_seeded(seed), (uint64_t)purpose), (uint64_t)number);
}

Loader *loader_create(const Network *network, Device *device, const Dataset *dataset,
                      const LoaderOptions *options) {
    const Layer *last_head = network_last_head(network);
    const YoloSettings *head = last_head ? last_head->settings : NULL;
    int classes = head ? 0 : network_output_classes(network);
    Loader *loader = NEW(Loader);
    *loader = (Loader){
        .device = device,
        .options = *options,
        .planner = {&network->settings, head, dataset, .box_limit = network_box_limit(network)},
        .cache = picture_cache_create(device, dataset, options->largest, options->cache_bytes),
        .box_counts = NEW_ARRAY(int, options->batch),
        .classes = classes,
        .targets = NEW_ARRAY(float, (size_t)options->batch *classes)};
    size_t bytes =
        options->batch * (sizeof(PicturePlan) + sizeof(Truth) * loader->planner.box_limit);
    for (int i = 0; i < ORDERS; i++)
        loader->orders[i] = mirror_create(device, MIRROR_TWO_SIDED, bytes);
    return loader;
}

void loader_free(Loader *loader) {
    if (!loader)
        return;
    picture_cache_free(loader->cache);
    for (int i = 0; i < ORDERS; i++)
        mirror_free(&loader->orders[i]);
    free(loader->box_counts);
    free(loader->targets);
    free(loader);
}

static bool paint(Loader *loader, Mirror *order, const View *input, Error *error) {
    if (!mirror_start_upload(order, error))
        return false;
    const PicturePlan *plans = mirror_device(order, ACCESS_READ, 0, error);
    if (!plans)
        return false;
    Augmentation augmentation = {plans, (const Truth *)(plans + loader->options.batch),
                                 loader->planner.box_limit, *input};
    return loader->device->backend->augment_pictures(loader->device, 0, &augmentation, error) &&
           mirror_end_use(order, error) && picture_cache_end_use(loader->cache, error);
}

bool loader_fill(Loader *loader, int iteration, int first_position, const View *input,
                 Labels *labels, Error *error) {
    loader->order = (loader->order + 1) % ORDERS;
    Mirror *order = &loader->orders[loader->order];
    PicturePlan *plans = mirror_host(order, ACCESS_WRITE, error);
    if (!plans)
        return false;
    int count = loader->options.batch;
    Truth *truths = (Truth *)(plans + count);
    Random random = draws(loader->options.seed, PICTURE_DRAWS, iteration);
    loader->planner.input = (Shape){input->channels, input->height, input->width};
    for (int i = 0; i < count; i++) {
        Random own = random_branch(random, (uint64_t)first_position + i);
        if (loader->planner.head)
            plan_detection(&loader->planner, own, &plans[i],
                           truths + (size_t)i * loader->planner.box_limit);
        else
            plan_classification(&loader->planner, own, &plans[i],
                                loader->targets + (size_t)i * loader->classes, loader->classes);
        loader->box_counts[i] = plans[i].truth_count;
    }
    *labels = (Labels){truths, loader->box_counts, loader->targets};
    return picture_cache_supply(loader->cache, plans, count, error) &&
           paint(loader, order, input, error);
}

static int scaled_side(int side, float factor, int step) {
    return step * (int)lroundf(fminf(factor * (float)side, MAX_EXTENT) / (float)step + 1);
}

Shape size_for_iteration(const Network *network, Shape cfg_size, uint64_t seed, int iteration) {
    const Layer *head = network_last_head(network);
    float most = head ? ((const YoloSettings *)head->settings)->random : 0;
    if (most == 0)
        return cfg_size;
    most = most == 1 ? 1.4F : fmaxf(most, 1 / most);
    const NetSettings *settings = &network->settings;
    int period = (iteration - 1) / ITERATIONS_PER_SIZE;
    Random random = draws(seed, SIZE_DRAWS, period);
    bool is_largest =
        period == 0 || period * ITERATIONS_PER_SIZE >= settings->max_batches - LAST_ITERATIONS;
    float factor = is_largest ? most : draw_factor(&random, most);
    Shape size = {cfg_size.channels, scaled_side(cfg_size.height, factor, settings->resize_step),
                  scaled_side(cfg_size.width, factor, settings->resize_step)};
    bool grew = size.width > cfg_size.width || size.height > cfg_size.height;
    return factor < 1 && grew ? cfg_size : size;
}
