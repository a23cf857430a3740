#include "cli/darknet/darknet.h"

#include <string.h>

#include "base/alloc.h"
#include "cli/darknet/commands.h"

// A name is a group and a subcommand, but for the last.
static const Command *const commands[] = {
    &detector_test_command,      &detector_demo_command,
    &detector_train_command,     &detector_map_command,
    &detector_valid_command,     &calc_anchors_command,
    &classifier_predict_command, &classifier_train_command,
    &classifier_valid_command,   &partial_command,
};

// Darknet's short forms, which only a program named darknet takes.
typedef struct {
    const char *name;
    const Command *command;
    char *start[4]; // the words that it implies, and NULL
} ShortForm;

static const ShortForm short_forms[] = {
    {"detect", &detector_test_command, {"cfg/coco.data", "-thresh", "0.24"}},
    {"classify", &classifier_predict_command, {"cfg/imagenet1k.data", "-t", "5"}},
};

static const ShortForm *find_short_form(const char *word) {
    for (int i = 0; i < COUNT_OF(short_forms); i++)
        if (strcmp(word, short_forms[i].name) == 0)
            return &short_forms[i];
    return NULL;
}

// The command's name after the group's, or NULL if it is of another group.
static const char *subcommand_of(const Command *command, const char *group) {
    size_t length = strcspn(command->name, " ");
    if (strlen(group) != length || strncmp(command->name, group, length) != 0)
        return NULL;
    return command->name + length + (command->name[length] == ' ');
}

bool is_darknet_command(const char *program, char *const *words) {
    const char *word = words[leading_flag_words(words)];
    for (int i = 0; word && i < COUNT_OF(commands); i++)
        if (subcommand_of(commands[i], word))
            return true;
    return word && strcmp(program, "darknet") == 0 && find_short_form(word);
}

void darknet_print_commands(FILE *stream) {
    fprintf(stream,
            "  detector     Darknet's test, demo, train, map, valid and calc_anchors\n"
            "  classifier   Darknet's predict, train and valid\n"
            "  partial      %s\n",
            partial_command.summary);
}

// `implied` ends with NULL. Later flags win, so those that the user gave follow it.
static bool run(const Command *command, char *const *implied, char *const *given, Error *error) {
    char **words = NULL;
    int count = 0;
    for (; *implied; implied++)
        APPEND(words, count, *implied);
    do
        APPEND(words, count, *given);
    while (*given++);
    char **honoured = honoured_words(command, words);
    bool ok = command_run(command, honoured, error);
    free_words(honoured);
    free(words);
    return ok;
}

static void print_group(const char *group) {
    printf("Usage: nn %s COMMAND [ARGUMENT...] [FLAG...]\n\n"
           "Takes Darknet's arguments and flags, and gives Darknet's output.\n\nCommands:\n",
           group);
    for (int i = 0; i < COUNT_OF(commands); i++)
        if (subcommand_of(commands[i], group))
            printf("  %-12s %s\n", subcommand_of(commands[i], group), commands[i]->summary);
    printf("\nnn %s COMMAND --help describes a command.\n", group);
}

// Takes out the first word that is no flag, or gives "" if there is none.
static const char *take_name(char **words) {
    words += leading_flag_words(words);
    const char *name = *words ? *words : "";
    for (; *words; words++)
        words[0] = words[1];
    return name;
}

static bool run_words(char **words, Error *error) {
    static char *const nothing[] = {NULL};
    static char *const hank_ai_defaults[] = {"-num_of_clusters", "6",   "-width", "416",
                                             "-height",          "416", NULL};
    const char *group = take_name(words);
    const ShortForm *form = find_short_form(group);
    if (form)
        return run(form->command, form->start, words, error);
    if (subcommand_of(&partial_command, group))
        return run(&partial_command, nothing, words, error);
    const char *second = take_name(words);
    if (subcommand_of(&calc_anchors_command, group) && strcmp(second, "calcanchors") == 0)
        return run(&calc_anchors_command, hank_ai_defaults, words, error);
    for (int i = 0; i < COUNT_OF(commands); i++) {
        const char *subcommand = subcommand_of(commands[i], group);
        if (subcommand && strcmp(subcommand, second) == 0)
            return run(commands[i], nothing, words, error);
    }
    if (strcmp(second, "--help") == 0 || strcmp(second, "-h") == 0) {
        print_group(group);
        return true;
    }
    if (*second)
        error_set(error, ERROR_USAGE, "nn has no %s %s", group, second);
    else
        error_set(error, ERROR_USAGE, "%s needs a command", group);
    error_add_line(error, "See nn %s --help.", group);
    return false;
}

bool darknet_run(char *const *words, Error *error) {
    char **copy = NULL;
    int count = 0;
    do
        APPEND(copy, count, *words);
    while (*words++);
    bool ok = run_words(copy, error);
    free(copy);
    return ok;
}
