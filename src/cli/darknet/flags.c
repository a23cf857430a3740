// Darknet takes any of its flags after any command. nn names those that it does not act on.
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
    {"-c", true, "nn reads no camera"},
    {"-chart", true, "training draws chart.svg in the backup folder"},
    {"-clear", false, NULL},
    {"-cuda_debug_sync", false, "write --debug-sync"},
    {"-dontdraw_bbox", false, NULL},
    {"-dontuse_opencv", false, "nn does not use OpenCV"},
    {"-ext_output", false, NULL},
    {"-gpus", true, "-i picks one GPU"},
    {"-height", true, "write --set net.height=N"},
    {"-hier", true, NULL},
    {"-http_post_host", true, "nn makes no connections"},
    {"-i", true, NULL},
    {"-iou_thresh", true, NULL},
    {"-json_file_output", true, NULL},
    {"-json_port", true, "nn serves nothing; write the results to a file"},
    {"-letter_box", false, "as in Darknet, letter_box=1 in the cfg decides"},
    {"-mAP_epochs", true, NULL},
    {"-map", false, NULL},
    {"-mjpeg_port", true, "nn serves nothing; training draws chart.svg in the backup folder"},
    {"-nogpu", false, NULL},
    {"-num_of_clusters", true, NULL},
    {"-out", true, NULL},
    {"-out_filename", true, NULL},
    {"-points", true, NULL},
    {"-prefix", true, NULL},
    {"-s", true, "every frame is looked at"},
    {"-save_labels", false, NULL},
    {"-show", false, "nn opens no window"},
    {"-show_imgs", false, "nn opens no window"},
    {"-t", true, NULL},
    {"-thresh", true, NULL},
    {"-time_limit_sec", true, "the whole video is read"},
    {"-topk", false, NULL},
    {"-width", true, "write --set net.width=N"},
};

static const KnownFlag *unhonoured_flag(const Command *command, const char *word) {
    for (const Option *option = command->options; option->name; option++)
        if (strcmp(word, option->name) == 0)
            return NULL;
    for (int i = 0; i < COUNT_OF(known_flags); i++)
        if (strcmp(word, known_flags[i].name) == 0)
            return &known_flags[i];
    return NULL;
}

char **honoured_words(const Command *command, char *const *words) {
    char **kept = NULL;
    int count = 0;
    for (; *words; words++) {
        // A script that was saved on Windows ends its last word with a CR, which Darknet drops.
        char *word = must_format("%.*s", (int)strcspn(*words, "\r"), *words);
        const KnownFlag *flag = unhonoured_flag(command, word);
        if (flag) {
            warning("%s has no effect on %s%s%s", flag->name, command->name,
                    flag->advice ? ": " : "", flag->advice ? flag->advice : "");
            words += flag->takes_value && words[1];
        }
        if (flag || strcmp(*words, "\r") == 0)
            free(word);
        else
            APPEND(kept, count, word);
    }
    APPEND(kept, count, NULL);
    return kept;
}

void free_words(char **words) {
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
}
