// Input past a stated limit is refused by name, within a gigabyte of address space.
#include <unistd.h>

#include "support/spawn.h"
#include "support/test.h"

#ifdef __SANITIZE_ADDRESS__
#define CAP "--as=unlimited" // ASan reserves terabytes
#else
#define CAP "--as=1000000000"
#endif

#define NET "[net]\nwidth=8\nheight=8\nchannels=3\n"

static void check_refusal(Outcome outcome, const char *limit) {
    CHECK_STATUS(outcome, 1);
    CHECK_CONTAINS(text_of("%s%s", outcome.out, outcome.err), text_of("limit of %s", limit));
}

#define CAPPED(...) RUN("prlimit", CAP, "env", "OMP_NUM_THREADS=2", nn_program(), __VA_ARGS__)

// Each repetition may show its number with %d.
static const char *write_repeated(const char *path, const char *start, const char *part,
                                  int count) {
    FILE *stream = fopen(path, "w");
    CHECK(stream);
    fputs(start, stream);
    for (int i = 0; i < count; i++)
        fprintf(stream, part, i);
    CHECK(fclose(stream) == 0);
    return path;
}

static const char *write_huge(const char *path) {
    CHECK(truncate(write_text(path, ""), 5L << 30) == 0);
    return path;
}

TEST(networks) {
    check_refusal(CAPPED("info", write_huge("a.cfg")), "16 MiB");
    check_refusal(RUN("prlimit", CAP, "sh", "-c", "yes | \"$0\" info /dev/stdin", nn_program()),
                  "16 MiB");
    check_refusal(CAPPED("info", write_repeated("a.cfg", NET, "[empty]\n", 20000)), "16384 layers");
    check_refusal(CAPPED("info", write_repeated("a.cfg", NET, "k%d=1\n", 300)), "256 keys");
    check_refusal(CAPPED("info", write_repeated("a.cfg", NET "steps=", "%d,", 200000)),
                  "1048576 bytes");
    check_refusal(CAPPED("info", write_repeated("a.cfg", NET, "[conv]\nfilters=100000\n", 2)),
                  "2147483647 weights");
    check_refusal(CAPPED("info", write_repeated("a.json", "", "[", 100000)), "1000 levels");
}

TEST(data_sets) {
    write_text("a.data", "classes=1\ntrain=list.txt\n");
    write_huge("list.txt");
    check_refusal(CAPPED("check", "a.data"), "256 MiB");
    write_text("list.txt", "a.ppm\n");
    write_text("a.ppm", "P6 1 1 255\nrgb");
    write_huge("a.txt");
    check_refusal(CAPPED("check", "a.data"), "16 MiB");
    write_text("a.txt", "0 .5 .5 .5 .5\n");
    write_text("a.ppm", "P6 17000 17000 255\n");
    check_refusal(CAPPED("check", "a.data"), "268 million pixels");
}
