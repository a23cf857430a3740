#include "base/random.h"
#include "support/test.h"
#include "track/assignment.h"
#include "track/tracker.h"

enum { SIDE = 6 };

static float best_by_trying_all(float weights[SIDE][SIDE], int row, unsigned taken) {
    if (row == SIDE)
        return 0;
    float best = best_by_trying_all(weights, row + 1, taken);
    for (int column = 0; column < SIDE; column++)
        if (weights[row][column] > 0 && !(taken >> column & 1))
            best = fmaxf(best, weights[row][column] +
                                   best_by_trying_all(weights, row + 1, taken | 1U << column));
    return best;
}

TEST(assignment_has_the_greatest_weight) {
    for (int seed = 0; seed < 300; seed++) {
        set_case("seed %d", seed);
        Random random = random_seeded(seed);
        float weights[SIDE][SIDE] = {{0}}, total = 0;
        Pairing pairings[SIDE * SIDE];
        int count = 0;
        for (int i = 0; i < SIDE * SIDE; i++) {
            if (random_below(&random, 4) <= seed % 3) {
                weights[i / SIDE][i % SIDE] = (float)(1 + random_below(&random, 20));
                pairings[count++] = (Pairing){i / SIDE, i % SIDE, weights[i / SIDE][i % SIDE]};
            }
        }
        int *matches = best_assignment(pairings, count, SIDE, SIDE);
        unsigned taken = 0;
        for (int row = 0; row < SIDE; row++) {
            if (matches[row] == UNMATCHED)
                continue;
            CHECK(weights[row][matches[row]] > 0 && !(taken >> matches[row] & 1));
            taken |= 1U << matches[row];
            total += weights[row][matches[row]];
        }
        free(matches);
        CHECK_NEAR(total, best_by_trying_all(weights, 0, 0), 0);
    }
}

typedef struct {
    Tracker *tracker;
    int frame;
    int numbers[2];
} Scene;

static Scene scene_with(Line *line) {
    return (Scene){.tracker = tracker_create(&(TrackerOptions){0.25F, {line, line != NULL}})};
}

static Detection object_at(float x, float y, float confidence, int class_id) {
    return (Detection){.box = {x, y, 40, 80}, .confidence = confidence, .class_id = class_id};
}

static int show(Scene *scene, const Detection *objects, int count) {
    FrameTracks tracks = tracker_update(scene->tracker, scene->frame++ / 30.0, objects, count);
    for (int i = 0; i < count; i++)
        scene->numbers[i] = tracks.numbers[i];
    frame_tracks_free(&tracks);
    return scene->numbers[0];
}

static int show_one(Scene *scene, float x, float y, float confidence) {
    Detection object = object_at(x, y, confidence, 0);
    return show(scene, &object, 1);
}

TEST(objects_that_pass_each_other_keep_their_numbers) {
    Scene scene = scene_with(NULL);
    for (int i = 0; i < 60; i++) {
        Detection objects[2];
        objects[i % 2] = object_at(100 + 5 * (float)i, 200, 0.9F, 0);
        objects[1 - i % 2] = object_at(403 - 5 * (float)i, 202, 0.9F, 0);
        show(&scene, objects, 2);
        CHECK(scene.numbers[i % 2] == 1 && scene.numbers[1 - i % 2] == 2);
    }
    tracker_free(scene.tracker);
}

TEST(a_hidden_object_keeps_its_number_for_a_second) {
    for (int gap = 25; gap <= 35; gap += 10) {
        Scene scene = scene_with(NULL);
        for (int i = 0; i < 20 + gap + 5; i++) {
            if (i >= 20 && i < 20 + gap)
                show(&scene, NULL, 0);
            else
                show_one(&scene, 6 * (float)i, 200, 0.95F);
        }
        CHECK(scene.numbers[0] == (gap < 30 ? 1 : 2));
        tracker_free(scene.tracker);
    }
}

TEST(low_scores_continue_a_track_but_start_none) {
    Scene scene = scene_with(NULL);
    for (int i = 0; i < 10; i++)
        CHECK(show_one(&scene, 100, 200, 0.2F) == NO_TRACK);
    for (int i = 0; i < 3; i++)
        CHECK(show_one(&scene, 100, 200, 0.99F) == (i == 2));
    for (int i = 0; i < 50; i++)
        CHECK(show_one(&scene, 100 + (float)i, 200, 0.15F) == 1);
    tracker_free(scene.tracker);
}

TEST(a_track_survives_a_wavering_class_and_counts_under_the_usual_one) {
    Line line = {200, 0, 200, 400};
    Scene scene = scene_with(&line);
    for (int i = 0; i < 40; i++) {
        Detection object = object_at(100 + 4 * (float)i, 200, 0.8F, i % 4 == 0 ? 7 : 2);
        CHECK(show(&scene, &object, 1) == 1);
    }
    int count;
    const LineCount *counts = tracker_counts(scene.tracker, &count);
    CHECK(count == 1 && counts[0].class_id == 2 && counts[0].totals[TOWARDS_RIGHT_OR_BOTTOM] == 1);
    tracker_free(scene.tracker);
}

TEST(an_object_that_changes_its_class_after_a_gap_or_has_two_is_one_track) {
    Scene scene = scene_with(NULL);
    for (int i = 0; i < 30; i++) {
        float x = 100 + 2 * (float)i;
        Detection objects[] = {object_at(x, 200, i < 20 ? 0.8F : 0.15F, i / 10),
                               object_at(x + 1, 200, 0.7F, 5)};
        if (i >= 7 && i < 10)
            show(&scene, NULL, 0);
        else
            CHECK(show(&scene, objects, i < 7 ? 2 : 1) == 1 && scene.numbers[1] == NO_TRACK);
    }
    tracker_free(scene.tracker);
}

// The object walks straight from each corner to the next, two pixels a frame.
static const char *crossings_on_path(Line line, const float (*corners)[2], int count) {
    Scene scene = scene_with(&line);
    show(&scene, NULL, 0);
    for (int i = 1; i < count; i++) {
        float dx = corners[i][0] - corners[i - 1][0], dy = corners[i][1] - corners[i - 1][1];
        int steps = (int)ceilf(hypotf(dx, dy) / 2);
        for (int step = 1; step <= steps; step++)
            show_one(&scene, corners[i - 1][0] + dx * (float)step / (float)steps,
                     corners[i - 1][1] + dy * (float)step / (float)steps, 0.9F);
    }
    CHECK(scene.numbers[0] == 1);
    const LineCount *counts = tracker_counts(scene.tracker, &count);
    const char *text = count
                           ? text_of("%ld %s, %ld %s", counts->totals[0], direction_name(&line, 0),
                                     counts->totals[1], direction_name(&line, 1))
                           : "none";
    tracker_free(scene.tracker);
    return text;
}

#define CHECK_PATH(line, expected, ...)                                                            \
    assert_string_equal(crossings_on_path(line, (const float[][2]){__VA_ARGS__},                   \
                                          COUNT_OF(((const float[][2]){__VA_ARGS__}))),            \
                        expected)

TEST(lines_count_each_crossing_once_in_its_direction) {
    Line upright = {200, 100, 200, 300}, reversed = {200, 300, 200, 100},
         level = {400, 200, 0, 220};
    CHECK_PATH(upright, "0 left, 1 right", {100, 200}, {300, 200});
    CHECK_PATH(reversed, "0 left, 1 right", {100, 200}, {300, 200});
    CHECK_PATH(upright, "1 left, 2 right", {100, 200}, {300, 200}, {100, 200}, {300, 200});
    CHECK_PATH(level, "1 up, 0 down", {100, 400}, {100, 50});
    // Round the line's end, and back through it.
    CHECK_PATH(upright, "none", {100, 400}, {300, 400});
    CHECK_PATH(upright, "1 left, 0 right", {100, 400}, {300, 400}, {300, 200}, {100, 200});
}

TEST(an_object_that_hovers_on_a_line_counts_only_if_it_goes_on) {
    Line line = {200, 100, 200, 300};
    CHECK_PATH(line, "none", {100, 200}, {207, 200}, {193, 200}, {207, 200}, {100, 200});
    CHECK_PATH(line, "0 left, 1 right", {100, 200}, {207, 200}, {193, 200}, {207, 200}, {193, 200},
               {300, 200});
    CHECK_PATH(line, "none", {195, 200}, {207, 200}, {193, 200}, {207, 200});
}

TEST(a_crossing_before_the_track_is_confirmed_counts) {
    Line line = {200, 100, 200, 300};
    Scene scene = scene_with(&line);
    show(&scene, NULL, 0);
    for (int i = 0; i < 7; i++)
        CHECK(show_one(&scene, 185 + 8 * (float)i, 200, 0.4F) == (i == 6));
    int count;
    const LineCount *counts = tracker_counts(scene.tracker, &count);
    CHECK(count == 1 && counts->totals[TOWARDS_RIGHT_OR_BOTTOM] == 1);
    tracker_free(scene.tracker);
}
