// The functions of nn.h. tests/test_libraries.py tests the shared libraries themselves.
#include <pthread.h>
#include <string.h>

#include "api/call.h"
#include "api/nn.h"
#include "support/records.h"
#include "support/toy.h"

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SMALL "set=net.width=160", "set=net.height=160"
#define GIVEN(pointer) ((pointer) ? (void)0 : FAIL_TEST("%s", nn_error()))
#define CHECK_REFUSED(call, cause) (CHECK(!(call)), CHECK_CONTAINS(nn_error(), cause))

static const char *const samples[] = {"astronaut.jpg", "chelsea.jpg", "camera.jpg"};
enum { SAMPLES = COUNT_OF(samples), THREAD_ROUNDS = 5 };

static const char *sample_path(int index) {
    return project_path(text_of("data/samples/%s", samples[index]));
}

// With `padding` more bytes in each row.
static nn_picture sample_in(int index, int format, int padding) {
    nn_picture *rgb = nn_read_picture(sample_path(index));
    GIVEN(rgb);
    int step = format == NN_GREY ? 1 : format >= NN_RGBA ? 4 : 3;
    bool is_reversed = format == NN_BGR || format == NN_BGRA;
    size_t row_bytes = (size_t)rgb->width * step + padding;
    uint8_t *pixels = scratch(row_bytes, (size_t)rgb->height);
    const uint8_t *from = rgb->pixels;
    for (int y = 0; y < rgb->height; y++)
        for (size_t x = 0; x < (size_t)rgb->width; x++, from += 3)
            for (int c = 0; c < min_int(step, 3); c++)
                pixels[y * row_bytes + x * step + c] = from[is_reversed ? 2 - c : c];
    nn_picture picture = {pixels, rgb->width, rgb->height, format, padding ? row_bytes : 0};
    nn_free_picture(rgb);
    return picture;
}

static bool same_objects(const nn_results *a, int in_a, const nn_results *b, int in_b) {
    bool same = a && b && nn_object_count(a, in_a) == nn_object_count(b, in_b);
    for (int i = 0; same && i < nn_object_count(a, in_a); i++) {
        const nn_object *p = nn_object_at(a, in_a, i), *q = nn_object_at(b, in_b, i);
        same = p->class_id == q->class_id && p->confidence == q->confidence && p->left == q->left &&
               p->top == q->top && p->width == q->width && p->height == q->height;
    }
    return same && nn_object_count(a, in_a) > 0;
}

static void check_against_the_program(const char *device) {
    nn_model *model = nn_open(
        NULL, NULL, OPTIONS(SMALL, text_of("device=%s", device), "precision=fp32", "batch=2"));
    GIVEN(model);
    GIVEN(nn_set_thresholds(model, 0.05F, 0.6F));
    nn_picture pictures[] = {sample_in(0, NN_RGB, 0), sample_in(1, NN_RGB, 0),
                             sample_in(2, NN_RGB, 0)};
    nn_results *results = nn_detect(model, pictures, SAMPLES);
    nn_close(model);
    GIVEN(results);
    Outcome outcome = NN("detect", sample_path(0), sample_path(1), sample_path(2), "--format=jsonl",
                         "--set=net.width=160", "--set=net.height=160", "--thresh=0.05",
                         "--nms=0.6", "--device=cpu");
    Records records = parse_records(CHECK_STATUS(outcome, 0).out);
    for (int i = 0; i < SAMPLES; i++) {
        CHECK(records.items[i].count > 0);
        assert_int_equal(nn_object_count(results, i), records.items[i].count);
        for (int j = 0; j < records.items[i].count; j++) {
            const nn_object *object = nn_object_at(results, i, j);
            const FoundObject *expected = &records.items[i].objects[j];
            assert_string_equal(object->name, expected->name);
            CHECK_NEAR(object->confidence, expected->confidence, 1e-4);
            CHECK_NEAR(object->left + object->width / 2, expected->box.x, 0.05);
            CHECK_NEAR(object->top + object->height / 2, expected->box.y, 0.05);
            CHECK_NEAR(object->width, expected->box.width, 0.05);
            CHECK_NEAR(object->height, expected->box.height, 0.05);
        }
    }
    nn_free_results(results);
}

TEST(it_finds_what_nn_detect_finds) {
    check_against_the_program("cpu");
}

TEST(gpu_finds_what_nn_detect_finds) {
    test_gpu();
    check_against_the_program("gpu");
}

TEST(every_pixel_format_gives_the_same_objects) {
    nn_model *model = nn_open(NULL, NULL, OPTIONS(SMALL, "device=cpu"));
    GIVEN(model && nn_set_thresholds(model, 0.05F, 0.45F));
    // Sample 2 is grey.
    nn_picture pictures[] = {sample_in(0, NN_RGB, 0),  sample_in(0, NN_BGR, 5),
                             sample_in(0, NN_RGBA, 0), sample_in(0, NN_BGRA, 3),
                             sample_in(2, NN_RGB, 1),  sample_in(2, NN_GREY, 0)};
    nn_results *results = nn_detect(model, pictures, COUNT_OF(pictures));
    for (int i = 1; i < 4; i++)
        CHECK(same_objects(results, 0, results, i));
    CHECK(same_objects(results, 4, results, 5));
    nn_free_results(results);
    nn_close(model);
}

typedef struct {
    const char *device;
    nn_picture picture;
    nn_results *expected;
    int agreeing_rounds;
    char error[256];
} Caller;

static void *open_and_detect(void *argument) {
    Caller *caller = argument;
    nn_model *model = nn_open(NULL, NULL, OPTIONS(SMALL, caller->device, "threads=2", "tune=none"));
    if (!caller->expected)
        caller->expected = nn_detect(model, &caller->picture, 1);
    else
        for (int round = 0; round < THREAD_ROUNDS; round++) {
            nn_results *results = nn_detect(model, &caller->picture, 1);
            caller->agreeing_rounds += same_objects(results, 0, caller->expected, 0);
            nn_free_results(results);
        }
    nn_close(model);
    snprintf(caller->error, sizeof caller->error, "%s", nn_error());
    return NULL;
}

static void check_two_threads(const char *device) {
    Caller callers[2];
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        callers[i] = (Caller){.device = device, .picture = sample_in(i, NN_RGB, 0)};
        open_and_detect(&callers[i]);
    }
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, open_and_detect, &callers[i]) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++) {
        set_case("thread %d, whose last error is: %s", i, callers[i].error);
        CHECK(nn_object_count(callers[i].expected, 0) > 0);
        CHECK(callers[i].agreeing_rounds == THREAD_ROUNDS);
        nn_free_results(callers[i].expected);
    }
}

TEST(two_threads_give_the_results_of_one) {
    check_two_threads("device=cpu");
}

TEST(gpu_two_threads_give_the_results_of_one) {
    test_gpu();
    check_two_threads("device=gpu");
}

TEST(a_classifier_gives_its_likeliest_classes) {
    write_text("a.cfg", "[net]\nwidth=8\nheight=8\nchannels=1\n"
                        "[connected]\noutput=5\nactivation=linear\n[softmax]\n");
    CHECK_STATUS(NN("export", "a.cfg", "--weights", "a.weights"), 0);
    nn_model *model = nn_open("a.cfg", "a.weights", OPTIONS("device=cpu"));
    nn_picture picture = sample_in(2, NN_BGR, 0);
    nn_results *results = nn_classify(model, &picture, 1, 2);
    GIVEN(results);
    const char *expected =
        CHECK_STATUS(NN("classify", "a.cfg", "a.weights", sample_path(2), "--format=jsonl"), 0).out;
    assert_int_equal(nn_object_count(results, 0), 2);
    CHECK_NEAR(nn_object_at(results, 0, 0)->class_id, number_after(expected, "\"class_id\":"), 0);
    CHECK_NEAR(nn_object_at(results, 0, 0)->confidence, number_after(expected, "\"confidence\":"),
               1e-4);
    CHECK_REFUSED(nn_detect(model, &picture, 1), "use nn_classify");
    nn_free_results(results);
    nn_close(model);
}

TEST(wrong_calls_fail_with_their_cause) {
    const char *cfg = write_toy_cfg("", "");
    CHECK_REFUSED(nn_open("none.cfg", "none.weights", NULL), "none.cfg");
    CHECK_REFUSED(nn_open(cfg, NULL, NULL), "needs its weights");
    CHECK_REFUSED(nn_open(cfg, write_text("short.weights", "x"), NULL), "short.weights");
    CHECK_REFUSED(nn_open(NULL, NULL, OPTIONS("batch=0")), "option batch=0");
    CHECK_REFUSED(nn_open(NULL, NULL, OPTIONS("colour=red")), "KEY=VALUE");
    CHECK_REFUSED(nn_read_picture(cfg), cfg);
    CHECK_REFUSED(nn_detect(NULL, NULL, 0), "NULL");
    nn_model *model = nn_open(NULL, NULL, OPTIONS(SMALL, "device=cpu"));
    nn_picture good = sample_in(0, NN_RGB, 0);
    CHECK_REFUSED(nn_detect(model, (nn_picture[]){good, {0}}, 2), "picture 1: its pixels are NULL");
    CHECK_REFUSED(nn_detect(model, &(nn_picture){good.pixels, 8, 8, 5, 0}, 1), "formats");
    CHECK_REFUSED(nn_detect(model, &(nn_picture){good.pixels, 8, 8, NN_RGB, 23}, 1), "row_bytes");
    CHECK_REFUSED(nn_detect(model, &(nn_picture){good.pixels, -8, 8, NN_RGB, 0}, 1), "picture 0");
    CHECK_REFUSED(nn_set_thresholds(model, NAN, 0), "0 to 1");
    CHECK_REFUSED(nn_class_name(model, nn_class_count(model)), "no class 20");
    nn_results *results = nn_detect(model, &good, 1);
    GIVEN(nn_object_at(results, 0, 0));
    CHECK_REFUSED(nn_object_at(results, 1, 0), "no picture 1");
    nn_free_results(results);
    nn_close(model);
}

static bool exhaust_memory(void *context, Error *error) {
    (void)context, (void)error;
    fatal("out of memory"); // as the must_ functions do
}

TEST(a_lack_of_memory_fails_the_call_and_not_the_process) {
    CallScope scope = {0};
    CHECK_REFUSED(library_call(&scope, exhaust_memory, NULL), "out of memory");
    CHECK_REFUSED(library_call(&scope, exhaust_memory, NULL), "open the model again");
}
