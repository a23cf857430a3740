// Darknet takes any of its flags with any command, and nn names those that it does not act on. As
// in Hank.ai's Darknet, only the letters and digits of a flag count, in either case.
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/darknet/commands.h"

typedef struct {
    const char *name;
    bool takes_value;
    const char *advice; // may be NULL
} KnownFlag;

static const KnownFlag known_flags[] = {
    {"-avgframes", true, "each frame gets its own boxes"},
    {"-benchmark", false, "nn bench measures speed"},
    {"-benchmark_layers", false, "nn bench --layers times each layer"},
    {"-c", true, "give the camera as the video, as in /dev/video0"},
    {"-chart", true, "training draws chart.svg in the backup folder"},
    {"-clear", false, NULL},
    {"-colour", false, "nn prints no colours"},
    {"-cuda_debug_sync", false, "write --debug-sync"},
    {"-dont_show", false, NULL},
    {"-dontdraw_bbox", false, NULL},
    {"-dontfuse", false, NULL},
    {"-dontuse_opencv", false, "nn does not use OpenCV"},
    {"-ext_output", false, NULL},
    {"-fp16", false, "write --precision fp16"},
    {"-fp32", false, "write --precision fp32"},
    {"-fuse", false, NULL},
    {"-gpus", true, "-i picks one GPU"},
    {"-heatmaps", false, "nn opens no window"},
    {"-height", true, "write --set net.height=N"},
    {"-hier", true, NULL},
    {"-http_post_host", true, "nn makes no connections"},
    {"-i", true, NULL},
    {"-iou_thresh", true, NULL},
    {"-json_file_output", true, NULL},
    {"-json_port", true, "nn serves nothing; write the results to a file"},
    {"-letter_box", false, "as in Darknet, letter_box=1 in the cfg decides"},
    {"-log", true, "send the output to a file with > FILE 2>&1"},
    {"-mAP_epochs", true, NULL},
    {"-map", false, NULL},
    {"-mjpeg_port", true, "nn serves nothing; training draws chart.svg in the backup folder"},
    {"-nms", true, NULL},
    {"-nocolour", false, "nn prints no colours"},
    {"-nogpu", false, NULL},
    {"-num_of_clusters", true, NULL},
    {"-out", true, NULL},
    {"-out_filename", true, NULL},
    {"-points", true, NULL},
    {"-prefix", true, NULL},
    {"-random", false, NULL},
    {"-s", true, "every frame is looked at"},
    {"-save_labels", false, NULL},
    {"-saveweights", true, "write saveweights=N in the .data file"},
    {"-show", false, "nn opens no window"},
    {"-show_imgs", false, "nn opens no window"},
    {"-skipclasses", true, "start the names of those classes with dont_show"},
    {"-t", true, NULL},
    {"-thresh", true, NULL},
    {"-time_limit_sec", true, "the whole video is read"},
    {"-topk", false, NULL},
    {"-trace", false, NULL},
    {"-verbose", false, NULL},
    {"-width", true, "write --set net.width=N"},
};

// Hank.ai's other names.
static const char *const aliases[][2] = {
    {"camera", "-c"},         {"color", "-colour"},        {"heatmap", "-heatmaps"},
    {"nmsthresh", "-nms"},    {"nocolor", "-nocolour"},    {"nofuse", "-dontfuse"},
    {"noshow", "-dont_show"}, {"showdetails", "-verbose"}, {"threshold", "-thresh"},
};

// Each may go on with =VALUE.
static bool is_same_flag(const char *word, const char *name) {
    for (;; word++, name++) {
        word += strspn(word, "-_");
        name += strspn(name, "-_");
        if (!*name)
            return !*word || strchr("=\r", *word);
        if (tolower((unsigned char)*word) != tolower((unsigned char)*name))
            return false;
    }
}

static const KnownFlag *find_known_flag(const char *word) {
    if (*word != '-')
        return NULL;
    for (int i = 0; i < COUNT_OF(aliases); i++)
        if (is_same_flag(word, aliases[i][0]))
            word = aliases[i][1];
    for (int i = 0; i < COUNT_OF(known_flags); i++)
        if (is_same_flag(word, known_flags[i].name))
            return &known_flags[i];
    return NULL;
}

static const Option *find_option(const Option *options, const char *word) {
    size_t length = strcspn(word, "=\r");
    for (; options->name; options++)
        if (strlen(options->name) == length && strncmp(word, options->name, length) == 0)
            return options;
    return NULL;
}

static int word_count(char *const *words, bool takes_value) {
    return takes_value && !strchr(*words, '=') && words[1] ? 2 : 1;
}

int leading_flag_words(char *const *words) {
    int count = 0;
    while (words[count]) {
        const Option *option = find_option(shared_options, words[count]);
        const KnownFlag *flag = find_known_flag(words[count]);
        if (!option && !flag)
            break;
        count += word_count(words + count, option ? option->value_name != NULL : flag->takes_value);
    }
    return count;
}

// A script that was saved on Windows ends its last word with a CR, which Darknet drops.
static void keep_word(char ***kept, int *count, const char *start, const char *rest) {
    if (*start || strcmp(rest, "\r") != 0)
        APPEND(*kept, *count, must_format("%s%.*s", start, (int)strcspn(rest, "\r"), rest));
}

static const Option *own_option(const Command *command, const char *word) {
    const Option *shared = find_option(shared_options, word);
    if (shared && command->shared & 1U << (shared - shared_options))
        return shared;
    return find_option(command->options, word);
}

char **honoured_words(const Command *command, char *const *words) {
    char **kept = NULL;
    int count = 0;
    for (bool flags_ended = false; *words;) {
        flags_ended |= strcmp(*words, "--") == 0;
        const Option *option = flags_ended ? NULL : own_option(command, *words);
        const KnownFlag *flag = option || flags_ended ? NULL : find_known_flag(*words);
        option = flag ? own_option(command, flag->name) : option;
        int length = word_count(words, flag ? flag->takes_value : option && option->value_name);
        if (flag && !option) {
            warning("%.*s has no effect on %s%s%s", (int)strcspn(*words, "=\r"), *words,
                    command->name, flag->advice ? ": " : "", flag->advice ? flag->advice : "");
        } else {
            keep_word(&kept, &count, flag ? flag->name : "",
                      flag ? strchrnul(*words, '=') : *words);
            if (length > 1)
                keep_word(&kept, &count, "", words[1]);
        }
        words += length;
    }
    APPEND(kept, count, NULL);
    return kept;
}

void free_words(char **words) {
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
}
