#include "output/html_pictures.h"

#include "base/alloc.h"
#include "image/decode.h"
#include "image/jpeg.h"
#include "image/maker_mark.h"

enum { WORST_PICTURES = 18, SUSPECT_PICTURES = 9, MOST_SIDE = 960, MOST_DRAWN = 2000 };

// A mistake that the model is this sure of is as likely to be the label's.
#define SUSPECT_CONFIDENCE 0.7F

typedef enum { HIT, MISS, FALSE_FIND, CONFUSED, SUSPECT, VERDICT_COUNT } Verdict;

static const struct {
    const char *id, *text;
} verdicts[VERDICT_COUNT] = {{"hit", "found"},
                             {"miss", "missed"},
                             {"false", "false"},
                             {"confused", "wrong class"},
                             {"suspect", "likely label error"}};

typedef struct {
    const Sample *sample;
    const Outcome *outcomes;
    int count, counts[VERDICT_COUNT];
    double rank; // higher is shown first; 0 is not shown
    char *jpeg;
    size_t jpeg_bytes;
    int width, height;
} Exhibit;

static Verdict verdict_of(const Outcome *outcome, int none) {
    if (outcome->labelled == outcome->found)
        return HIT;
    if (outcome->found == none)
        return MISS;
    bool is_confused = outcome->labelled != none;
    if (outcome->confidence >= SUSPECT_CONFIDENCE && (is_confused || outcome->is_isolated))
        return SUSPECT;
    return is_confused ? CONFUSED : FALSE_FIND;
}

// Each new pixel is the mean of a square of the old ones.
static bool shrink(const Image *image, int factor, Image *small, Error *error) {
    if (!image_create(small, divide_up(image->width, factor), divide_up(image->height, factor), 3,
                      error))
        return false;
    for (int y = 0; y < small->height; y++) {
        for (int x = 0; x < small->width; x++) {
            long sums[3] = {0}, count = 0;
            for (int row = y * factor; row < min_int((y + 1) * factor, image->height); row++)
                for (int at = x * factor; at < min_int((x + 1) * factor, image->width);
                     at++, count++)
                    for (int c = 0; c < 3; c++)
                        sums[c] += image_at(image, at, row)[c];
            for (int c = 0; c < 3; c++)
                image_at(small, x, y)[c] = (uint8_t)(sums[c] / (count ? count : 1));
        }
    }
    return true;
}

// A picture that cannot be read was reported when it was scored, and keeps a width of 0.
static void encode(Exhibit *exhibit) {
    Image image = {0}, small = {0};
    Error error;
    FILE *stream = must_open_memory(&exhibit->jpeg, &exhibit->jpeg_bytes);
    if (check_regular_file(exhibit->sample->path, &error) &&
        image_decode(exhibit->sample->path, 3, &image, &error) != DECODE_FAILED &&
        shrink(&image, divide_up(max_int(image.width, image.height), MOST_SIDE), &small, &error) &&
        jpeg_encode(&small, MAKER_MARK, stream, &error)) {
        exhibit->width = small.width;
        exhibit->height = small.height;
    }
    must_close_memory(stream);
    image_free(&image);
    image_free(&small);
}

static void print_base64(FILE *html, const unsigned char *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        size_t left = min_size(size - i, 3);
        unsigned group = 0;
        for (size_t j = 0; j < 3; j++)
            group = group << 8 | (j < left ? bytes[i + j] : 0U);
        for (size_t j = 0; j < 4; j++)
            putc_unlocked(j <= left ? digits[group >> (18 - 6 * j) & 63] : '=', html);
    }
}

static void print_description(FILE *html, const Outcome *outcome, const Names *names) {
    bool is_found = outcome->found != names->count;
    print_markup_text(html, names->items[is_found ? outcome->found : outcome->labelled]);
    if (is_found)
        fprintf(html, " %.2f", outcome->confidence);
    if (is_found && outcome->labelled != outcome->found && outcome->labelled != names->count) {
        fputs(", labelled ", html);
        print_markup_text(html, names->items[outcome->labelled]);
    }
}

static void print_outcome(FILE *html, const Outcome *outcome, Verdict verdict, const Names *names) {
    Box box = box_clipped(verdict == MISS ? outcome->label : outcome->detection);
    double left = 100 * (box.x - box.width / 2), top = 100 * (box.y - box.height / 2);
    fprintf(html,
            "<g class=\"%s\"><rect x=\"%.2f%%\" y=\"%.2f%%\" width=\"%.2f%%\" height=\"%.2f%%\"/>",
            verdicts[verdict].id, left, top, 100 * box.width, 100 * box.height);
    if (verdict != HIT) {
        bool ends_at_right = left > 70;
        fprintf(html, "<text x=\"%.2f%%\" y=\"%.2f%%\" dy=\"%s\"%s>",
                ends_at_right ? left + 100 * box.width : left, top, top < 6 ? "1.1em" : "-.3em",
                ends_at_right ? " text-anchor=\"end\"" : "");
        print_description(html, outcome, names);
        fputs("</text>", html);
    }
    fputs("</g>\n", html);
}

static void print_exhibit(FILE *html, const Exhibit *exhibit, const Names *names) {
    fputs("<figure tabindex=\"0\">", html);
    if (exhibit->width > 0) {
        fprintf(html, "<div><img alt=\"\" width=\"%d\" src=\"data:image/jpeg;base64,",
                exhibit->width);
        print_base64(html, (const unsigned char *)exhibit->jpeg, exhibit->jpeg_bytes);
        fputs("\"><svg>\n", html);
        for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
            for (int i = 0, drawn = 0; i < exhibit->count && drawn < MOST_DRAWN; i++)
                if (verdict_of(&exhibit->outcomes[i], names->count) == verdict && ++drawn)
                    print_outcome(html, &exhibit->outcomes[i], verdict, names);
        fputs("</svg></div>", html);
    }
    fputs("<figcaption><b>", html);
    for (Verdict verdict = 0, shown = 0; verdict < VERDICT_COUNT; verdict++)
        if (exhibit->counts[verdict] > 0)
            fprintf(html, "%s%s: %d", shown++ ? ", " : "", verdicts[verdict].text,
                    exhibit->counts[verdict]);
    fprintf(html, "%s</b><br>", exhibit->width ? "" : " (the picture cannot be read)");
    print_markup_text(html, exhibit->sample->path);
    fputs("</figcaption></figure>\n", html);
}

static int compare_ranks(const void *first, const void *second) {
    const Exhibit *a = first, *b = second;
    return a->rank != b->rank ? (a->rank < b->rank) - (a->rank > b->rank)
                              : (a->sample > b->sample) - (a->sample < b->sample);
}

static void print_gallery(FILE *html, Exhibit *exhibits, int count, int most, const Names *names) {
    qsort(exhibits, (size_t)count, sizeof *exhibits, compare_ranks);
    int candidates = 0;
    while (candidates < count && exhibits[candidates].rank > 0)
        candidates++;
    int shown = min_int(candidates, most);
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < shown; i++)
        encode(&exhibits[i]);
    if (shown == 0)
        fputs("<p>There are none.</p>\n", html);
    else
        fprintf(html, "<p>Shown: %d of %d such pictures. Click one to enlarge it.</p>\n", shown,
                candidates);
    fputs("<div class=\"pictures\">\n", html);
    for (int i = 0; i < shown; i++) {
        print_exhibit(html, &exhibits[i], names);
        free(exhibits[i].jpeg);
    }
    fputs("</div>\n", html);
}

static Exhibit *gather(const HtmlReport *report) {
    const Scores *scores = report->scores;
    Exhibit *exhibits = NEW_ARRAY(Exhibit, report->dataset->count);
    for (int i = 0; i < report->dataset->count; i++)
        exhibits[i].sample = &report->dataset->samples[i];
    for (size_t i = 0; i < scores->outcome_count; i++) {
        const Outcome *outcome = &scores->outcomes[i];
        Exhibit *exhibit = &exhibits[outcome->picture];
        if (exhibit->count++ == 0)
            exhibit->outcomes = outcome;
        exhibit->counts[verdict_of(outcome, scores->class_count)]++;
    }
    return exhibits;
}

static double surest_suspect(const Exhibit *exhibit, int none) {
    float surest = 0;
    for (int i = 0; i < exhibit->count; i++)
        if (verdict_of(&exhibit->outcomes[i], none) == SUSPECT)
            surest = fmaxf(surest, exhibit->outcomes[i].confidence);
    return surest;
}

void print_mistakes(FILE *html, const HtmlReport *report) {
    int count = report->dataset->count;
    Exhibit *exhibits = gather(report);
    fputs("<h2 id=\"worst\">Worst pictures</h2>\n<p>Those with the most mistakes.</p>\n", html);
    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        fprintf(html,
                "<input type=\"checkbox\" id=\"%s\" checked><label for=\"%s\" class=\"%s\">%s"
                "</label>\n",
                verdicts[verdict].id, verdicts[verdict].id, verdicts[verdict].id,
                verdicts[verdict].text);
    fputs("<input type=\"checkbox\" id=\"names\" checked><label for=\"names\">names</label>\n",
          html);
    for (int i = 0; i < count; i++)
        exhibits[i].rank = exhibits[i].count - exhibits[i].counts[HIT];
    print_gallery(html, exhibits, count, WORST_PICTURES, report->names);
    fprintf(html,
            "<h2 id=\"labels\">Likely label errors</h2>\n<p>The model has a confidence of %g or "
            "more in an object that has no label, or a label of another class. The surest come "
            "first.</p>\n",
            SUSPECT_CONFIDENCE);
    for (int i = 0; i < count; i++)
        exhibits[i].rank = surest_suspect(&exhibits[i], report->scores->class_count);
    print_gallery(html, exhibits, count, SUSPECT_PICTURES, report->names);
    free(exhibits);
}
