#include "train/loader.h"

#include "base/alloc.h"
#include "train/augmentation.h"
#include "train/picture_cache.h"
#include "train/settings.h"

enum { PLAN_BUFFERS = 3 };
// Branches of the seed, apart from those that layers and iterations take.
enum { PICTURE_DRAWS = -1, SIZE_DRAWS = -2, EPOCH_DRAWS = -3 };
enum { ITERATIONS_PER_SIZE = 10, LAST_ITERATIONS = 100 };

struct Loader {
    Device *device;
    LoaderOptions options;
    Planner planner;
    PictureCache *cache;
    Mirror plan_buffers[PLAN_BUFFERS]; // plans, then truths; the host fills one while others are in
                                       // use
    int current_buffer;
    int *box_counts;
    int classes;    // of a classifier
    float *targets; // `classes` for each picture
    bool normalizes;
    Preprocessing preprocessing;
    int iteration_pictures;
    int *shuffled; // the samples in the order of `epoch`; NULL before the first use
    int epoch;
};

static Random draws(uint64_t seed, int purpose, int number) {
    return random_branch(random_branch(random_seeded(seed), (uint64_t)purpose), (uint64_t)number);
}

static bool is_unit_rgb(const Preprocessing *preprocessing) {
    bool is_same = !preprocessing->is_bgr;
    for (int c = 0; c < MAX_COLOURS; c++)
        is_same &= preprocessing->scale[c] == darknet_preprocessing.scale[c] &&
                   preprocessing->shift[c] == 0;
    return is_same;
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
        .normalizes = !options->is_for_display && !is_unit_rgb(&network->preprocessing),
        .preprocessing = network->preprocessing,
        .iteration_pictures = pictures_per_iteration(network),
        .targets = NEW_ARRAY(float, (size_t)options->batch *classes)};
    size_t bytes =
        options->batch * (sizeof(PicturePlan) + sizeof(Truth) * loader->planner.box_limit);
    for (int i = 0; i < PLAN_BUFFERS; i++)
        loader->plan_buffers[i] = mirror_create(device, MIRROR_TWO_SIDED, bytes);
    return loader;
}

void loader_free(Loader *loader) {
    if (!loader)
        return;
    picture_cache_free(loader->cache);
    for (int i = 0; i < PLAN_BUFFERS; i++)
        mirror_free(&loader->plan_buffers[i]);
    free(loader->box_counts);
    free(loader->targets);
    free(loader->shuffled);
    free(loader);
}

static bool paint(Loader *loader, Mirror *buffer, const View *input, Error *error) {
    if (!mirror_start_upload(buffer, error))
        return false;
    const PicturePlan *plans = mirror_device(buffer, ACCESS_READ, 0, error);
    if (!plans)
        return false;
    Augmentation augmentation = {plans,
                                 (const Truth *)(plans + loader->options.batch),
                                 loader->planner.box_limit,
                                 *input,
                                 loader->normalizes,
                                 loader->preprocessing};
    return loader->device->backend->augment_pictures(loader->device, 0, &augmentation, error) &&
           mirror_end_use(buffer, error) && picture_cache_end_use(loader->cache, error);
}

// With shuffle=1, each epoch has every sample once.
static const int *shuffled_sample(Loader *loader, int iteration, int position) {
    int count = loader->planner.dataset->count;
    int64_t seen = (int64_t)(iteration - 1) * loader->iteration_pictures + position;
    if (!loader->shuffled || loader->epoch != seen / count) {
        if (!loader->shuffled)
            loader->shuffled = NEW_ARRAY(int, count);
        loader->epoch = (int)(seen / count);
        Random random = draws(loader->options.seed, EPOCH_DRAWS, loader->epoch);
        for (int i = 0; i < count; i++) {
            int other = random_below(&random, i + 1);
            loader->shuffled[i] = loader->shuffled[other];
            loader->shuffled[other] = i;
        }
    }
    return &loader->shuffled[seen % count];
}

static void plan_picture(Loader *loader, int iteration, int position, PicturePlan *plan,
                         Truth *truths, float *targets) {
    Planner *planner = &loader->planner;
    const NetSettings *net = planner->settings;
    Random random =
        random_branch(draws(loader->options.seed, PICTURE_DRAWS, iteration), (uint64_t)position);
    if (!planner->head) {
        plan_classification(planner, random, plan, targets, loader->classes);
        return;
    }
    planner->first_sample = net->shuffle ? shuffled_sample(loader, iteration, position) : NULL;
    planner->mosaic_is_closed =
        net->close_mosaic > 0 && iteration > (1 - (double)net->close_mosaic) * net->max_batches;
    (net->augmentation == AUGMENTATION_AFFINE ? plan_affine : plan_detection)(planner, random, plan,
                                                                              truths);
}

// Darknet fills what lies beyond a picture with its mean. augmentation=affine uses the grey that
// the network sees around a letterboxed picture.
static void fill_margins(PicturePlan *plans, int count, float grey) {
    for (PicturePlan *plan = plans; plan < plans + count; plan++)
        for (int i = 0; i < plan->patch_count; i++)
            for (int c = 0; c < MAX_COLOURS; c++)
                plan->patches[i].source.mean[c] = grey;
}

bool loader_fill(Loader *loader, int iteration, int first_position, const View *input,
                 Labels *labels, Error *error) {
    loader->current_buffer = (loader->current_buffer + 1) % PLAN_BUFFERS;
    Mirror *buffer = &loader->plan_buffers[loader->current_buffer];
    PicturePlan *plans = mirror_host(buffer, ACCESS_WRITE, error);
    if (!plans)
        return false;
    int count = loader->options.batch;
    Truth *truths = (Truth *)(plans + count);
    loader->planner.input = (Shape){input->channels, input->height, input->width};
    for (int i = 0; i < count; i++) {
        plan_picture(loader, iteration, first_position + i, &plans[i],
                     truths + (size_t)i * loader->planner.box_limit,
                     loader->targets + (size_t)i * loader->classes);
        loader->box_counts[i] = plans[i].truth_count;
    }
    *labels = (Labels){truths, loader->box_counts, loader->targets};
    if (!picture_cache_supply(loader->cache, plans, count, error))
        return false;
    const NetSettings *net = loader->planner.settings;
    if (loader->planner.head && net->augmentation == AUGMENTATION_AFFINE)
        fill_margins(plans, count, net->pad_value);
    return paint(loader, buffer, input, error);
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
