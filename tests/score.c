// Average precision, on cases worked by hand.
#include "detect/score.h"

#include "support/test.h"

// A square of side 0.1 in the top row.
#define AT(x) ((Box){x, 0.05F, 0.1F, 0.1F})
#define FOUND(x, score) ((Detection){.box = AT(x), .confidence = (score)})
#define TRUTHS(...) ((Truths){(Truth[]){__VA_ARGS__}, COUNT_OF(((Truth[]){__VA_ARGS__}))})

static Score score_of(ScoreOptions options, const Detection *found, int count, Truths objects,
                      Truths ignored) {
    options.iou_threshold = 0.5F;
    options.threshold = 0.25F;
    Scorer scorer = scorer_create(3, &options);
    scorer_add(&scorer, found, count, objects, ignored);
    Scores scores = scorer_finish(&scorer);
    Score overall = scores.overall;
    scores_free(&scores);
    return overall;
}

// A hit, a double and a hit: precision is 1 up to recall 1/3, and 2/3 up to recall 2/3.
TEST(average_precision_takes_all_points_or_samples) {
    Detection found[] = {FOUND(0.1F, 0.9F), FOUND(0.1F, 0.8F), FOUND(0.3F, 0.2F)};
    Truths objects = TRUTHS({AT(0.1F), 0}, {AT(0.3F), 0}, {AT(0.5F), 0});
    Score all = score_of((ScoreOptions){.points = ALL_POINTS}, found, 3, objects, (Truths){0});
    CHECK_NEAR(all.ap50, (1 + 2 / 3.) / 3, 1e-9);
    CHECK_NEAR(all.ap, (34 + 33 * 2 / 3.) / 101, 1e-9);
    CHECK_NEAR(all.counts.precision, 1 / 2., 1e-9);
    CHECK_NEAR(all.counts.recall, 1 / 3., 1e-9);
    CHECK_NEAR(all.counts.f1, 0.4, 1e-9);
    Score eleven = score_of((ScoreOptions){.points = 11}, found, 3, objects, (Truths){0});
    CHECK_NEAR(eleven.ap50, (4 + 3 * 2 / 3.) / 11, 1e-9);
}

TEST(the_mean_is_over_classes_with_objects) {
    Detection found[] = {FOUND(0.1F, 0.9F), {.box = AT(0.7F), .confidence = 0.5F, .class_id = 2}};
    Truths objects = TRUTHS({AT(0.1F), 0}, {AT(0.7F), 1});
    CHECK_NEAR(score_of((ScoreOptions){0}, found, 2, objects, (Truths){0}).ap50, 0.5, 1e-9);
}

TEST(only_coco_gives_a_detection_a_second_choice) {
    Detection found[] = {FOUND(0.1F, 0.9F), FOUND(0.105F, 0.8F)};
    Truths objects = TRUTHS({AT(0.1F), 0}, {AT(0.12F), 0});
    CHECK_NEAR(score_of((ScoreOptions){0}, found, 2, objects, (Truths){0}).ap50, 0.5, 1e-9);
    CHECK_NEAR(score_of((ScoreOptions){.coco = true}, found, 2, objects, (Truths){0}).ap50, 1,
               1e-9);
}

TEST(crowds_and_difficult_boxes_neither_reward_nor_punish) {
    Detection found[] = {FOUND(0.7F, 0.9F), FOUND(0.1F, 0.8F)};
    Truths objects = TRUTHS({AT(0.1F), 0}), crowd = TRUTHS({{0.75F, 0.25F, 0.5F, 0.5F}, 0});
    CHECK_NEAR(score_of((ScoreOptions){.coco = true}, found, 2, objects, crowd).ap50, 1, 1e-9);
    CHECK_NEAR(score_of((ScoreOptions){0}, found, 2, objects, crowd).ap50, 0.5, 1e-9);
    CHECK_NEAR(score_of((ScoreOptions){0}, found, 2, objects, TRUTHS({AT(0.7F), 0})).ap50, 1, 1e-9);
}

// An IoU of 2/3 passes four of the ten thresholds.
TEST(coco_ap_averages_over_overlaps) {
    Score score =
        score_of((ScoreOptions){0}, &FOUND(0.12F, 0.9F), 1, TRUTHS({AT(0.1F), 0}), (Truths){0});
    CHECK_NEAR(score.ap, 0.4, 1e-9);
    CHECK_NEAR(score.ap75, 0, 1e-9);
}

// The cat comes first, and must not take the dog's label from the dog.
TEST(outcomes_of_one_class_are_the_true_positives) {
    Detection found[] = {FOUND(0.1F, 0.9F),
                         {.box = AT(0.1F), .confidence = 0.8F, .class_id = 1},
                         FOUND(0.5F, 0.7F),
                         FOUND(0.7F, 0.6F)};
    Scorer scorer = scorer_create(2, &(ScoreOptions){.iou_threshold = 0.5F, .threshold = 0.25F});
    scorer_add(&scorer, found, 4, TRUTHS({AT(0.9F), 0}, {AT(0.5F), 1}, {AT(0.1F), 1}), (Truths){0});
    Scores scores = scorer_finish(&scorer);
    static const int expected[][3] = {{2, 0, 0}, {1, 1, 0}, {1, 0, 0}, {2, 0, 1}, {0, 2, 0}};
    CHECK(scores.outcome_count == COUNT_OF(expected));
    for (int i = 0; i < COUNT_OF(expected); i++) {
        const Outcome *outcome = &scores.outcomes[i];
        CHECK(outcome->labelled == expected[i][0] && outcome->found == expected[i][1] &&
              outcome->is_isolated == expected[i][2]);
    }
    scores_free(&scores);
}

// The search looks only at labels whose centres lie near.
TEST(a_low_iou_threshold_reaches_a_much_wider_label) {
    Scorer scorer = scorer_create(1, &(ScoreOptions){.iou_threshold = 0.1F});
    scorer_add(&scorer, &FOUND(0.05F, 0.9F), 1, TRUTHS({{0.45F, 0.05F, 0.9F, 0.1F}, 0}),
               (Truths){0});
    Scores scores = scorer_finish(&scorer);
    CHECK(scores.overall.counts.true_positives == 1);
    scores_free(&scores);
}
