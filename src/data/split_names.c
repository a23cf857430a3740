#include "data/split_names.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

const char *const split_names[] = {"train", "valid", "test", NULL};

SplitKind split_of_word(const char *word, size_t length) {
    static const struct {
        const char *word;
        SplitKind split;
    } words[] = {
        {"train", SPLIT_TRAIN}, {"training", SPLIT_TRAIN}, {"trainval", SPLIT_TRAIN},
        {"val", SPLIT_VALID},   {"valid", SPLIT_VALID},    {"validation", SPLIT_VALID},
        {"test", SPLIT_TEST},   {"testing", SPLIT_TEST},
    };
    while (length > 0 && isdigit((unsigned char)word[length - 1]))
        length--;
    for (int i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i].word) == length && strncasecmp(words[i].word, word, length) == 0)
            return words[i].split;
    return SPLIT_UNNAMED;
}

SplitKind split_in_text(const char *text, size_t length) {
    SplitKind last = SPLIT_UNNAMED;
    for (size_t start = 0, end = 0; start < length; start = ++end) {
        while (end < length && isalpha((unsigned char)text[end]))
            end++;
        SplitKind split = split_of_word(text + start, end - start);
        last = split == SPLIT_UNNAMED ? last : split;
    }
    return last;
}
