#include "support/toy.h"

#include "image/draw.h"
#include "image/encode.h"
#include "support/test.h"

static void write_sample(int index) {
    Random random = random_seeded((uint64_t)index);
    Area area = {.width = 14 + random_below(&random, 12)};
    area.height = 12 + random_below(&random, 12);
    area.left = random_below(&random, TOY_WIDTH - area.width);
    area.top = random_below(&random, TOY_HEIGHT - area.height);
    int class_id = index % 2;
    write_text(text_of("images/%d.txt", index),
               text_of("%d %f %f %f %f\n", class_id, (area.left + area.width / 2.) / TOY_WIDTH,
                       (area.top + area.height / 2.) / TOY_HEIGHT, (double)area.width / TOY_WIDTH,
                       (double)area.height / TOY_HEIGHT));
    Image image;
    MUST(image_create(&image, TOY_WIDTH, TOY_HEIGHT, 3, &failure));
    draw_filled(&image, (Area){0, 0, TOY_WIDTH, TOY_HEIGHT}, (Colour){20, 20, 40});
    draw_filled(&image, area, class_id ? (Colour){0, 255, 0} : (Colour){255, 0, 0});
    MUST(image_save(&image, text_of("images/%d.png", index), &failure));
    image_free(&image);
}

static void write_list(const char *path, int first, int count) {
    const char *lines = "";
    for (int i = first; i < first + count; i++) {
        write_sample(i);
        lines = text_of("%simages/%d.png\n", lines, i);
    }
    write_text(path, lines);
}

void write_toy_data(void) {
    write_list("train.txt", 0, TOY_TRAIN);
    write_list("valid.txt", TOY_TRAIN, TOY_VALID);
    write_text("toy.names", "red\ngreen\n");
    write_text("toy.data",
               "classes=2\ntrain=train.txt\nvalid=valid.txt\nnames=toy.names\nbackup=run\n");
}

#define HALVING(filters)                                                                           \
    "[convolutional]\nbatch_normalize=1\nsize=3\nstride=2\npad=1\nactivation=leaky\n"              \
    "filters=" #filters "\n"

const char *write_toy_cfg(const char *net_lines, const char *head_lines) {
    const char *net = "width=32\nheight=32\nchannels=3\nbatch=8\nmax_batches=20\n"
                      "learning_rate=0.01\nburn_in=10\nresize_step=16\n";
    const char *body = HALVING(8) HALVING(16) HALVING(16) HALVING(32);
    const char *head = "classes=2\nnum=1\nanchors=13,14\nscale_x_y=1.1\n";
    return write_text("toy.cfg", text_of("[net]\n%s%s%s[convolutional]\nfilters=7\n"
                                         "activation=linear\n[yolo]\n%s%s",
                                         net_lines, net, body, head_lines, head));
}
