// Augmentation, and the loader that plans it.
#include "train/loader.h"

#include "base/file.h"
#include "image/decode.h"
#include "model/network.h"
#include "support/fake_device.h"
#include "support/networks.h"
#include "support/test.h"
#include "support/toy.h"

enum { PICTURES = 24, PITCH = 4, AMPLE_CACHE = 1 << 20 };

#define EVERY_EFFECT                                                                               \
    "mosaic=1\nmixup=1\nhue=.3\nsaturation=2\nexposure=2\nblur=5\ngaussian_noise=9\n"

#define AFFINE "augmentation=affine\nzoom=.4\ntranslate=.1\n"

typedef struct {
    View pictures; // on the host
    Truth *truths;
    int *truth_counts, box_limit;
} Batch;

typedef struct {
    Device *device;
    ValueType type;
    int mini_batch, iteration;
    size_t cache_bytes;
} Way;

static Way plain_way(void) {
    return (Way){plain_device(), VALUE_FP32, PICTURES, 1, AMPLE_CACHE};
}

// All mini-batches are queued before any is read, as in training.
static void paint(Batch *batch, Loader *loader, Way way) {
    size_t picture_values = view_pixel_count(&batch->pictures) / PICTURES * PITCH;
    size_t picture_bytes = picture_values * value_size(way.type);
    Mirror painted = mirror_create(way.device, MIRROR_TWO_SIDED, PICTURES * picture_bytes);
    char *memory = mirror_device(&painted, ACCESS_WRITE, 0, &failure);
    MUST(memory);
    for (int first = 0; first < PICTURES; first += way.mini_batch) {
        View input = batch->pictures;
        input.data = memory + first * picture_bytes;
        input.type = way.type;
        input.batch = way.mini_batch;
        Labels labels;
        MUST(loader_fill(loader, way.iteration, first, &input, &labels, &failure));
        for (int i = 0; i < way.mini_batch; i++) {
            batch->truth_counts[first + i] = labels.box_counts[i];
            memcpy(batch->truths + (size_t)(first + i) * batch->box_limit,
                   labels.boxes + (size_t)i * batch->box_limit,
                   labels.box_counts[i] * sizeof(Truth));
        }
    }
    const void *values = mirror_host(&painted, ACCESS_READ, &failure);
    MUST(values);
    for (size_t i = 0; i < PICTURES * picture_values; i++)
        if ((int)(i % PITCH) < batch->pictures.channels)
            view_pixel(&batch->pictures, 0)[i] = value_load(values, way.type, i);
    mirror_free(&painted);
}

static Batch load_batch(const char *cfg, Way way) {
    Faults faults = {0};
    Dataset dataset = dataset_read_list("train.txt", &faults);
    dataset_check_pictures(&dataset, &faults);
    dataset_read_boxes(&dataset, 2, &faults);
    CHECK(faults.count == 0);
    Network *network = network_from_file(cfg);
    Shape shape = network->input;
    int limit = network_box_limit(network);
    Batch batch = {{scratch((size_t)PICTURES * shape.height * shape.width * PITCH, sizeof(float)),
                    VALUE_FP32, PICTURES, shape.height, shape.width, shape.channels, PITCH},
                   scratch((size_t)PICTURES * limit, sizeof(Truth)),
                   scratch(PICTURES, sizeof(int)),
                   limit};
    LoaderOptions options = {7, way.mini_batch, shape, .cache_bytes = way.cache_bytes};
    Loader *loader = loader_create(network, way.device, &dataset, &options);
    paint(&batch, loader, way);
    loader_free(loader);
    network_free(network);
    dataset_free(&dataset);
    return batch;
}

static size_t value_count(const Batch *batch) {
    return view_pixel_count(&batch->pictures) * PITCH;
}

// Whether the pixel lies in a box of the class, once boxes have grown by `margin` pixels.
static bool is_labelled(const Batch *batch, int picture, int class_id, int y, int x, float margin) {
    float width = (float)batch->pictures.width, height = (float)batch->pictures.height;
    const Truth *truths = batch->truths + (size_t)picture * batch->box_limit;
    for (int i = 0; i < batch->truth_counts[picture]; i++) {
        Box box = truths[i].box;
        if (truths[i].class_id == class_id &&
            fabsf((float)x + 0.5F - box.x * width) < box.width * width / 2 + margin &&
            fabsf((float)y + 0.5F - box.y * height) < box.height * height / 2 + margin)
            return true;
    }
    return false;
}

// A sliver under one pixel has no box, so a pixel counts only if its neighbours are bright too.
static int check_boxes_cover_objects(const Batch *batch, int picture, int class_id,
                                     int *unlabelled) {
    const View *view = &batch->pictures;
    int covered = 0;
    for (int y = 1; y < view->height - 1; y++)
        for (int x = 1; x < view->width - 1; x++) {
            float least = 1;
            for (int i = 0; i < 9; i++)
                least =
                    fminf(least, view_at(view, picture, y + i / 3 - 1, x + i % 3 - 1)[class_id]);
            *unlabelled += !(least < 0.6F || is_labelled(batch, picture, class_id, y, x, 0));
            CHECK(least > 0.6F || !is_labelled(batch, picture, class_id, y, x, -1.5F));
            covered += least > 0.6F;
        }
    return covered;
}

TEST(boxes_follow_their_objects) {
    write_toy_data();
    const char *geometries[] = {
        "",     "letter_box=1\n",        "mosaic=1\n",        "mosaic=1\nletter_box=1\n",
        AFFINE, AFFINE "letter_box=1\n", AFFINE "mosaic=1\n", AFFINE "mosaic=1\nletter_box=1\n"};
    for (int i = 0; i < COUNT_OF(geometries); i++) {
        set_case("%s", geometries[i]);
        const char *cfg =
            write_toy_cfg(text_of("width=64\n%s", geometries[i]), "jitter=.3\nresize=1.5\n");
        Batch batch = load_batch(cfg, plain_way());
        int covered = 0, unlabelled = 0;
        for (int j = 0; j < 2 * PICTURES; j++)
            covered += check_boxes_cover_objects(&batch, j / 2, j % 2, &unlabelled);
        CHECK(covered > 50 * PICTURES);
        // An object of which under a tenth shows has no box in an affine picture.
        CHECK(unlabelled <= (strstr(geometries[i], "affine") ? covered / 100 : 0));
    }
}

TEST(a_shuffled_epoch_has_each_picture_once_and_a_closed_mosaic_only_one) {
    write_toy_data();
    const char *cfg = write_toy_cfg(
        "batch=24\nshuffle=1\naugmentation=affine\nflip=0\nmosaic=1\nclose_mosaic=.5\n", "");
    Way way = plain_way();
    Batch epochs[2];
    for (int i = 0; i < 2; i++) {
        way.iteration = 11 + i;
        epochs[i] = load_batch(cfg, way);
    }
    int unmoved = 0;
    for (int i = 0, limit = epochs[0].box_limit; i < PICTURES; i++) {
        int matches = 0;
        for (int j = 0; j < PICTURES; j++) {
            bool same = box_iou(epochs[0].truths[(size_t)i * limit].box,
                                epochs[1].truths[(size_t)j * limit].box) > 0.999F;
            matches += same;
            unmoved += same && i == j;
        }
        CHECK(matches == 1 && epochs[0].truth_counts[i] == 1);
    }
    CHECK(unmoved < 6);
}

TEST(pictures_go_through_the_networks_preprocessing) {
    write_toy_data();
    Batch plain = load_batch(write_toy_cfg("", ""), plain_way());
    Batch other = load_batch(
        write_toy_cfg("channel_order=bgr\ninput_range=255\nmean=1,2,3\nstd=2\n", ""), plain_way());
    for (size_t pixel = 0; pixel < view_pixel_count(&plain.pictures); pixel++)
        for (int c = 0; c < 3; c++)
            CHECK_NEAR(view_pixel(&other.pictures, pixel)[c],
                       (255.0 * view_pixel(&plain.pictures, pixel)[2 - c] - (c + 1)) / 2, 1e-3);
}

TEST(without_augmentation_a_picture_is_unchanged) {
    write_toy_data();
    write_text("train.txt", "images/0.png\n");
    Batch batch =
        load_batch(write_toy_cfg("width=48\nheight=40\nflip=0\n", "jitter=0\n"), plain_way());
    Image image;
    MUST(image_load("images/0.png", 3, &image, &failure));
    for (size_t i = 0; i < image_bytes(&image); i++)
        CHECK_NEAR(view_pixel(&batch.pictures, i / 3)[i % 3], image.pixels[i] / 255., 1e-4);
    image_free(&image);
}

static Batch load_photo(int orientation) {
    const char *photo = shared_path(text_of("images/exif/Landscape_%d.jpg", orientation));
    size_t size;
    char *bytes = file_read(photo, 16 << 20, &size, &failure);
    MUST(bytes && file_write("photo.jpg", bytes, size, &failure));
    free(bytes);
    write_text("photo.txt", "0 .5 .5 .2 .2\n");
    write_text("train.txt", "photo.jpg\n");
    return load_batch(write_toy_cfg("letter_box=1\n", ""), plain_way());
}

// The two differ in a printed digit and in their JPEG noise.
TEST(a_turned_photo_is_trained_on_upright) {
    Batch upright = load_photo(1), turned = load_photo(6);
    const float *a = upright.pictures.data, *b = turned.pictures.data;
    double difference = 0;
    for (size_t i = 0; i < value_count(&upright); i++)
        difference += fabsf(a[i] - b[i]);
    CHECK_NEAR(difference / (double)value_count(&upright), 0, 0.02);
}

TEST(colours_change_in_hsv) {
    Rgb orange = {{200, 100, 0}};
    Rgb turned = distort_colour(orange, &(Patch){.hue = -1 / 3.F, .saturation = 1, .exposure = 1});
    CHECK_ALL_NEAR(turned.values, ((float[]){100 / 255.F, 0, 200 / 255.F}), 3, 1e-5);
    Rgb pale = distort_colour(orange, &(Patch){.saturation = 0.5F, .exposure = 2});
    CHECK_ALL_NEAR(pale.values, ((float[]){1, 0.75F, 0.5F}), 3, 1e-5);
}

TEST(a_picture_keeps_at_most_max_boxes) {
    write_toy_data();
    Batch batch = load_batch(write_toy_cfg("mosaic=1\nmixup=1\n", "max=1\n"), plain_way());
    for (int i = 0; i < PICTURES; i++)
        CHECK(batch.truth_counts[i] <= 1);
}

static void check_same_batch(const Batch *batch, const Batch *expected, double tolerance) {
    CHECK_ALL_NEAR(batch->pictures.data, expected->pictures.data, value_count(batch), tolerance);
    assert_memory_equal(batch->truths, expected->truths,
                        sizeof(Truth) * PICTURES * batch->box_limit);
}

TEST(pictures_depend_on_neither_cache_nor_subdivisions_nor_timing) {
    write_toy_data();
    const char *cfg = write_toy_cfg(EVERY_EFFECT, "");
    Batch expected = load_batch(cfg, plain_way());
    const size_t caches[] = {0, 30000, AMPLE_CACHE};
    for (int i = 0; i < COUNT_OF(caches); i++) {
        FakeDevice *fake = fake_device((uint64_t)i);
        Batch batch = load_batch(cfg, (Way){&fake->device, VALUE_FP32, 2 + i, 1, caches[i]});
        check_same_batch(&batch, &expected, 0);
        check_all_released(fake);
    }
    Batch next = load_batch(cfg, (Way){plain_device(), VALUE_FP32, PICTURES, 2, 0});
    CHECK(memcmp(next.pictures.data, expected.pictures.data, value_count(&next)) != 0);
}

TEST(gpu_augments_as_plain_c_does) {
    Device *gpu = test_gpu();
    write_toy_data();
    for (int channels = 1; channels <= 3; channels += 2) {
        const char *keys = text_of("width=48\nchannels=%d\n" EVERY_EFFECT, channels);
        const char *cfg = write_toy_cfg(keys, "resize=1.5\n");
        Batch expected = load_batch(cfg, plain_way());
        Batch exact = load_batch(cfg, (Way){gpu, VALUE_FP32, 4, 1, 30000});
        check_same_batch(&exact, &expected, 1e-3);
        Batch rounded = load_batch(cfg, (Way){gpu, VALUE_BF16, 8, 1, AMPLE_CACHE});
        check_same_batch(&rounded, &expected, 5e-3);
    }
}

TEST(random_sizes_start_and_end_with_the_largest) {
    Network *network = network_from_file(
        write_toy_cfg("width=416\nheight=416\nresize_step=32\nmax_batches=1000\n", "random=1\n"));
    int smallest = 608;
    for (int i = 1; i <= 1000; i++) {
        int width = size_for_iteration(network, network->input, 1, i).width;
        int first_of_ten = (i - 1) / 10 * 10 + 1;
        CHECK(width == size_for_iteration(network, network->input, 1, first_of_ten).width);
        CHECK(i > 10 && i <= 900 ? width <= 608 && width % 32 == 0 : width == 608);
        smallest = min_int(smallest, width);
    }
    CHECK(smallest >= 320 && smallest <= 352);
    network_free(network);
}
