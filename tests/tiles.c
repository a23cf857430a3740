// Tiles: where they lie, and how their boxes merge.
#include "detect/tiles.h"

#include <string.h>

#include "image/decode.h"
#include "image/draw.h"
#include "image/encode.h"
#include "support/records.h"

// What a perfect detector sees of a box in pixels through a tile. Objects under a twentieth of the
// tile escape it.
static void sight(Tiling *tiling, int index, Box object) {
    Area tile = tiling->tiles[index];
    float width = (float)tile.width, height = (float)tile.height;
    Box seen = box_clipped((Box){(object.x - (float)tile.left) / width,
                                 (object.y - (float)tile.top) / height, object.width / width,
                                 object.height / height});
    if (fminf(seen.width, seen.height) > 0.05F)
        tiling_add(tiling, index, &(Detection){seen, .confidence = 0.9F}, 1);
}

TEST(an_object_of_any_size_and_place_comes_out_once) {
    for (uint64_t seed = 0; seed < 300; seed++) {
        set_case("seed %d", (int)seed);
        Random random = random_seeded(seed);
        int width = 40 + random_below(&random, 900), height = 200 + random_below(&random, 700);
        Box object = {.width = fminf(8 * powf(60, random_uniform(&random, 0, 1)),
                                     (float)min_int(width, height))};
        object.height = object.width;
        object.x = random_uniform(&random, object.width / 2, (float)width - object.width / 2);
        object.y = random_uniform(&random, object.height / 2, (float)height - object.height / 2);
        Tiling tiling = tiling_create(width, height, 96, 64);
        for (int i = 0; i < tiling.count; i++) {
            Area tile = tiling.tiles[i];
            CHECK(tile.left + tile.width <= width && tile.top + tile.height <= height);
            sight(&tiling, i, object);
        }
        int count;
        Detection *merged = tiling_merge(&tiling, &count);
        Box fractions = {object.x / (float)width, object.y / (float)height,
                         object.width / (float)width, object.height / (float)height};
        CHECK(count == 1 && box_iou(merged->box, fractions) > 0.7);
        free(merged);
        tiling_free(&tiling);
    }
}

TEST(a_sliver_counts_at_the_pictures_edge_but_not_at_a_seam) {
    Tiling tiling = tiling_create(200, 100, 100, 100);
    const Detection slivers[] = {{{0.05F, 0.5F, 0.1F, 0.5F}, .confidence = 0.9F},
                                 {{0.95F, 0.5F, 0.1F, 0.5F}, .confidence = 0.9F}};
    tiling_add(&tiling, 0, slivers, COUNT_OF(slivers));
    int count;
    Detection *merged = tiling_merge(&tiling, &count);
    CHECK(count == 1 && merged->box.x < 0.1);
    free(merged);
    tiling_free(&tiling);
}

TEST(a_picture_no_larger_than_the_network_is_one_tile) {
    Tiling tiling = tiling_create(96, 50, 96, 64);
    CHECK(tiling.count == 1 && tiling.tiles[0].width == 96 && tiling.tiles[0].height == 50);
    tiling_free(&tiling);
}

TEST(small_objects_in_huge_images_are_found_by_tiles) {
    write_spot_model();
    Image image = {scratch((size_t)320 * 320, 3), 320, 320, 3};
    draw_filled(&image, (Area){32, 96, 8, 8}, (Colour){255, 0, 0});
    draw_filled(&image, (Area){280, 200, 8, 8}, (Colour){0, 255, 0});
    MUST(image_save(&image, "a.png", &failure));
    CHECK_CONTAINS(NN(SPOT, "a.png").out, "0 objects");
    const char *found = CHECK_STATUS(NN(SPOT, "a.png", "--tile"), 0).out;
    CHECK_CONTAINS(found, "2 objects");
    CHECK_CONTAINS(found, "left   32  top   96  width    8  height    8");
    CHECK_CONTAINS(found, "left  280  top  200  width    8  height    8");
}

enum { SIDE = 6, CELL = 384 };

// Writes the first photos of VOC's test list as photos.txt, and side by side as mosaic.jpg.
static void write_voc_mosaic(void) {
    const char *list = "";
    CHECK_STATUS(RUN("tar", "xzf", shared_path("data/voc07-test.tar.gz")), 0);
    Image mosaic = {scratch((size_t)SIDE * CELL * SIDE * CELL, 3), SIDE * CELL, SIDE * CELL, 3},
          photo;
    memset(mosaic.pixels, 127, image_bytes(&mosaic));
    char *lines = read_text("voc07/test.txt");
    for (int i = 0; i < SIDE * SIDE; i++) {
        const char *path = strsep(&lines, "\n");
        list = text_of("%s%s\n", list, path);
        MUST(image_load(path, 3, &photo, &failure));
        for (int y = 0; y < photo.height; y++)
            memcpy(image_at(&mosaic, i % SIDE * CELL, i / SIDE * CELL + y), image_at(&photo, 0, y),
                   (size_t)photo.width * 3);
        image_free(&photo);
    }
    write_text("photos.txt", list);
    MUST(image_save(&mosaic, "mosaic.jpg", &failure));
}

static int count_matches(const Record *record, int class_id, Box box) {
    int matches = 0;
    for (const FoundObject *at = record->objects; at < record->objects + record->count; at++)
        matches += at->class_id == class_id && box_iou(at->box, box) >= 0.5;
    return matches;
}

TEST(tiles_find_four_fifths_of_what_36_voc_photos_hold_and_none_twice) {
    skip_under_sanitizers();
    const char *cfg = shared_path("models/nano-voc.cfg"),
               *weights = shared_path("models/nano-voc.weights");
    write_voc_mosaic();
    Records photos = parse_records(
        CHECK_STATUS(NN("detect", cfg, weights, "photos.txt", "--format", "jsonl"), 0).out);
    Record tiled =
        parse_records(
            CHECK_STATUS(NN("detect", cfg, weights, "mosaic.jpg", "--format", "jsonl", "--tile"), 0)
                .out)
            .items[0];
    int objects = 0, found = 0;
    for (int i = 0; i < photos.count; i++) {
        int left = i % SIDE * CELL, top = i / SIDE * CELL;
        for (int j = 0; j < photos.items[i].count; j++, objects++) {
            FoundObject object = photos.items[i].objects[j];
            object.box.x += (float)left;
            object.box.y += (float)top;
            found += count_matches(&tiled, object.class_id, object.box) > 0;
        }
    }
    print_message("tiles find %d of %d objects\n", found, objects);
    CHECK(objects > 50 && found >= 0.8 * objects);
    for (const FoundObject *at = tiled.objects; at < tiled.objects + tiled.count; at++)
        CHECK(count_matches(&tiled, at->class_id, at->box) == 1);
}
