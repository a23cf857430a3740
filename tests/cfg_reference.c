// docs/cfg.md against the tables of layers and keys, and the cfgs that the project ships.
#include <glob.h>
#include <string.h>

#include "model/network.h"
#include "ops/activation.h"
#include "ops/layers.h"
#include "support/networks.h"
#include "support/test.h"

static const char *const list_labels[] = {
    [KEY_IGNORED] = "\nIgnored:", [KEY_REFUSED] = "\nRefused:", [KEY_OMITTED] = "\nNot trained:"};

// From `start` up to `end`, or to the end of the text.
static const char *part_of(const char *text, const char *start, const char *end) {
    CHECK_CONTAINS(text, start);
    const char *first = strstr(text, start), *last = strstr(first + 1, end);
    return text_of("%.*s", last ? (int)(last - first) : (int)strlen(first), first);
}

static const char *reference(void) {
    return read_text(project_path("docs/cfg.md"));
}

static void check_choices(const char *text, const char *const *choices) {
    for (; *choices; choices++)
        for (char *rest = text_of("%s", *choices); rest;)
            CHECK_CONTAINS(text, text_of("`%s`", strsep(&rest, "|")));
}

static void check_row(const char *section, const Key *key) {
    const char *row = part_of(section, text_of("\n| `%s` |", key->name), "\n");
    if (key->fallback)
        CHECK_CONTAINS(row, text_of("` | %s |", key->fallback));
    if (key->choices && key->choices != activation_names)
        check_choices(row, key->choices);
}

static void check_section(const char *heading, const Key *keys, const char *alias) {
    set_case("docs/cfg.md, under %s", heading);
    const char *section = part_of(reference(), text_of("# %s\n", heading), "\n#");
    if (alias)
        CHECK_CONTAINS(section, text_of("`[%s]`", alias));
    int counts[KEY_DIVIDER + 1] = {0}, rows = 0;
    for (const Key *key = keys; key->name; key++) {
        counts[key->type]++;
        rows += key->type < KEY_IGNORED;
        if (key->type < KEY_IGNORED)
            check_row(section, key);
        else if (key->type != KEY_DIVIDER)
            CHECK_CONTAINS(part_of(section, list_labels[key->type], "."),
                           text_of("`%s`", key->name));
    }
    assert_int_equal(occurrences(section, "\n| `"), rows);
    for (KeyType type = KEY_IGNORED; type < KEY_DIVIDER; type++)
        if (strstr(section, list_labels[type]))
            assert_int_equal(occurrences(part_of(section, list_labels[type], "."), "`"),
                             2 * counts[type]);
}

TEST(it_has_every_section_key_default_and_choice_and_no_other) {
    check_section("[net]", net_keys, "network");
    check_section("Keys of any layer", common_keys, NULL);
    int count = 0;
    for (; layer_kinds[count]; count++)
        check_section(text_of("[%s]", layer_kinds[count]->name), layer_kinds[count]->keys,
                      layer_kinds[count]->alias);
    assert_int_equal(occurrences(reference(), "\n### ["), count);
    check_choices(part_of(reference(), "# Activations\n", "\n#"), activation_names);
}

TEST(the_json_example_loads) {
    const char *example = part_of(read_text(project_path("docs/export.md")), "\n{\n", "```");
    network_free(network_from_file(write_text("example.json", example)));
    assert_string_equal(messages(), "");
}

TEST(the_projects_own_cfgs_load_without_a_warning) {
    glob_t found;
    CHECK(glob(text_of("%s/*.cfg", project_path("cfg")), 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        Network *network = network_load(found.gl_pathv[i], NULL, 0, &failure);
        MUST(network && network_check_training_keys(network, &failure));
        network_free(network);
    }
    globfree(&found);
    assert_string_equal(messages(), "");
}
