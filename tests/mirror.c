// The mirrored buffer's rules.
#include "runtime/mirror.h"

#include <string.h>

#include "support/fake_device.h"
#include "support/test.h"

static Mirror mirror_of(FakeDevice *fake, const char *text) {
    Mirror mirror = mirror_create(&fake->device, MIRROR_TWO_SIDED, strlen(text) + 1);
    char *host = mirror_host(&mirror, ACCESS_WRITE, &failure);
    MUST(host);
    memcpy(host, text, mirror.bytes);
    return mirror;
}

static const char *host_text(Mirror *mirror) {
    const char *host = mirror_host(mirror, ACCESS_READ, &failure);
    MUST(host);
    return host;
}

static void use_on_device(Mirror *mirror, Access access) {
    MUST(mirror_device(mirror, access, 0, &failure));
}

TEST(bytes_move_only_when_a_stale_side_is_read) {
    FakeDevice *fake = fake_device(1);
    Mirror mirror = mirror_of(fake, "abc");
    assert_int_equal(fake->allocations, 1);
    use_on_device(&mirror, ACCESS_READ);
    use_on_device(&mirror, ACCESS_READ);
    assert_string_equal(host_text(&mirror), "abc");
    CHECK(fake->uploads == 1 && fake->downloads == 0 && fake->host_waits == 0);
    use_on_device(&mirror, ACCESS_UPDATE);
    assert_string_equal(host_text(&mirror), "abc");
    assert_string_equal(host_text(&mirror), "abc");
    use_on_device(&mirror, ACCESS_READ);
    CHECK(fake->uploads == 1 && fake->downloads == 1);
    mirror_free(&mirror);
    check_all_released(fake);
}

TEST(write_only_access_moves_nothing) {
    FakeDevice *fake = fake_device(1);
    Mirror mirror = mirror_of(fake, "abc");
    use_on_device(&mirror, ACCESS_WRITE);
    MUST(mirror_host(&mirror, ACCESS_WRITE, &failure));
    CHECK(fake->uploads == 0 && fake->downloads == 0 && fake->host_waits == 0);
    mirror_free(&mirror);
}

TEST(an_early_transfer_is_the_only_one) {
    FakeDevice *fake = fake_device(1);
    Mirror mirror = mirror_of(fake, "abc");
    MUST(mirror_start_upload(&mirror, &failure));
    assert_int_equal(fake->uploads, 1);
    use_on_device(&mirror, ACCESS_UPDATE);
    MUST(mirror_start_download(&mirror, &failure));
    CHECK(fake->downloads == 1 && fake->host_waits == 0);
    assert_string_equal(host_text(&mirror), "abc");
    CHECK(fake->uploads == 1 && fake->downloads == 1);
    mirror_free(&mirror);
}

TEST(overlapping_copies_are_right_on_either_side) {
    for (int on_device = 0; on_device < 2; on_device++) {
        FakeDevice *fake = fake_device(1);
        Mirror mirror = mirror_of(fake, "abcdef");
        if (on_device)
            use_on_device(&mirror, ACCESS_UPDATE);
        MUST(mirror_copy(&mirror, 2, &mirror, 0, 4, &failure));
        MUST(mirror_copy(&mirror, 0, &mirror, 1, 3, &failure));
        CHECK(fake->uploads == on_device && fake->downloads == 0);
        assert_string_equal(host_text(&mirror), "babbcd");
        CHECK(!mirror_copy(&mirror, 4, &mirror, 0, 4, &failure));
        CHECK(!mirror_copy(&mirror, 0, &mirror, SIZE_MAX, 2, &failure));
        mirror_free(&mirror);
        check_all_released(fake);
    }
}

TEST(a_failed_resize_changes_nothing_and_leaks_nothing) {
    for (int failing = 1; failing <= 2; failing++) {
        FakeDevice *fake = fake_device(1);
        Mirror mirror = mirror_of(fake, "abc");
        use_on_device(&mirror, ACCESS_UPDATE);
        fake->failing_allocation = fake->allocations + failing;
        CHECK(!mirror_resize(&mirror, 100, &failure) && failure.kind == ERROR_MEMORY);
        CHECK(mirror.bytes == 4 && fake->device.allocated_bytes == 4);
        assert_string_equal(host_text(&mirror), "abc");
        MUST(mirror_resize(&mirror, 100, &failure));
        assert_string_equal(host_text(&mirror), "abc");
        mirror_free(&mirror);
        check_all_released(fake);
    }
}

TEST(growing_step_by_step_allocates_rarely) {
    FakeDevice *fake = fake_device(1);
    Mirror mirror = mirror_of(fake, "abc");
    for (size_t bytes = 5; bytes < 10000; bytes++)
        MUST(mirror_resize(&mirror, bytes, &failure));
    assert_in_range(fake->allocations, 2, 25);
    mirror_free(&mirror);
}

enum { MOST_BYTES = 48, OPERATIONS = 120 };

// A mirror, and what it must hold.
typedef struct {
    Mirror mirror;
    uint8_t expected[MOST_BYTES];
} Subject;

// A read that was queued on the device, and what it must have seen.
typedef struct {
    uint8_t seen[MOST_BYTES], expected[MOST_BYTES];
} Reading;

typedef struct {
    Random random;
    Device *device;
    Subject subjects[2];
    Reading readings[OPERATIONS];
    int reading_count;
} Trial;

static size_t any_below(Trial *trial, size_t count) {
    return (size_t)random_below(&trial->random, (int)count);
}

static void queue_copy(Trial *trial, int stream, void *to, const void *from, size_t bytes) {
    MUST(trial->device->backend->copy(trial->device, stream, to, from, bytes, &failure));
}

static void write_range(Trial *trial, Subject *subject, size_t offset, bool on_host) {
    Mirror *mirror = &subject->mirror;
    Access access = offset ? ACCESS_UPDATE : ACCESS_WRITE;
    int stream = random_below(&trial->random, 3);
    uint8_t *side = on_host ? mirror_host(mirror, access, &failure)
                            : mirror_device(mirror, access, stream, &failure);
    if (!side)
        return;
    size_t bytes = mirror->bytes - offset;
    uint8_t *fresh = scratch(bytes, 1);
    for (size_t i = 0; i < bytes; i++)
        subject->expected[offset + i] = fresh[i] = (uint8_t)random_bits(&trial->random);
    if (on_host)
        memcpy(side + offset, fresh, bytes);
    else
        queue_copy(trial, stream, side + offset, fresh, bytes);
}

static void read_on_host(Subject *subject) {
    const void *host = mirror_host(&subject->mirror, ACCESS_READ, &failure);
    CHECK(!host || memcmp(host, subject->expected, subject->mirror.bytes) == 0);
}

static void read_on_device(Trial *trial, Subject *subject) {
    int stream = random_below(&trial->random, 3);
    const void *side = mirror_device(&subject->mirror, ACCESS_READ, stream, &failure);
    if (!side)
        return;
    Reading *reading = &trial->readings[trial->reading_count++];
    memcpy(reading->expected, subject->expected, subject->mirror.bytes);
    queue_copy(trial, stream, reading->seen, side, subject->mirror.bytes);
}

static void copy_range(Trial *trial, Subject *to, Subject *from) {
    size_t bytes = 1 + any_below(trial, min_int((int)to->mirror.bytes, (int)from->mirror.bytes));
    size_t to_offset = any_below(trial, to->mirror.bytes - bytes + 1);
    size_t from_offset = any_below(trial, from->mirror.bytes - bytes + 1);
    if (mirror_copy(&to->mirror, to_offset, &from->mirror, from_offset, bytes, &failure))
        memmove(to->expected + to_offset, from->expected + from_offset, bytes);
}

// Bytes that a resize adds are undefined until they are written.
static void resize(Trial *trial, Subject *subject) {
    size_t before = subject->mirror.bytes, after = 1 + any_below(trial, MOST_BYTES);
    if (!mirror_resize(&subject->mirror, after, &failure))
        assert_int_equal(subject->mirror.bytes, before);
    else if (after > before)
        for (int attempt = 0; attempt < 2; attempt++) // one allocation may fail
            write_range(trial, subject, before, any_below(trial, 2));
}

static void operate(Trial *trial) {
    Subject *subject = &trial->subjects[any_below(trial, 2)];
    Mirror *mirror = &subject->mirror;
    switch (random_below(&trial->random, 12)) {
    case 0:
    case 1: write_range(trial, subject, 0, any_below(trial, 2)); break;
    case 2: write_range(trial, subject, mirror->bytes / 2, any_below(trial, 2)); break;
    case 3: read_on_host(subject); break;
    case 4:
    case 5: read_on_device(trial, subject); break;
    case 6: copy_range(trial, subject, &trial->subjects[any_below(trial, 2)]); break;
    case 7: resize(trial, subject); break;
    case 8: mirror_start_upload(mirror, &failure); break;
    case 9: mirror_start_download(mirror, &failure); break;
    case 10: MUST(mirror_end_use(mirror, &failure)); break;
    default: mirror_forget(mirror); memset(subject->expected, 0, MOST_BYTES);
    }
}

TEST(any_sequence_of_uses_and_failures_reads_what_was_written) {
    for (int seed = 0; seed < 2000; seed++) {
        set_case("seed %d", seed);
        FakeDevice *fake = fake_device(seed);
        fake->failing_allocation = seed % 10;
        Trial trial = {random_seeded(seed), &fake->device, .reading_count = 0};
        trial.subjects[0].mirror = mirror_create(trial.device, MIRROR_TWO_SIDED, 8);
        trial.subjects[1].mirror =
            mirror_create(trial.device, seed % 3 ? MIRROR_TWO_SIDED : MIRROR_ON_HOST, 8);
        for (int i = 0; i < OPERATIONS; i++)
            operate(&trial);
        mirror_free(&trial.subjects[0].mirror);
        mirror_free(&trial.subjects[1].mirror);
        for (int i = 0; i < trial.reading_count; i++)
            assert_memory_equal(trial.readings[i].seen, trial.readings[i].expected, MOST_BYTES);
        check_all_released(fake);
    }
}
