// Writes a finished plan as a cfg.
#include <ctype.h>

#include "onnx/import/plan.h"

typedef struct {
    Plan *plan;
    Cfg *cfg;
    int line; // as in the file that cfg_write gives
} Writer;

// The layer before is -1, and needs no name.
static bool is_adjacent(const Draft *layer, const Draft *reader) {
    return layer->section && layer->index == reader->index - 1 &&
           strcmp(reader->section, "detect") != 0;
}

static void mark_named_layers(const Plan *plan) {
    for (int i = 0; i < plan->count; i++) {
        Draft *draft = plan->layers[i];
        draft->index = i;
        for (int j = 0; j < draft->range_count; j++)
            draft->ranges[j].layer->needs_name |= !is_adjacent(draft->ranges[j].layer, draft);
        for (const Reference *r = draft->references; r < draft->references + draft->reference_count;
             r++)
            for (int j = 0; j < r->count; j++)
                r->layers[j]->needs_name |= !is_adjacent(r->layers[j], draft);
    }
}

static void choose_name(const Plan *plan, Draft *draft) {
    const char *label = draft->label;
    if (!label && draft->range_count == 1 && draft->ranges->layer->label)
        label = import_format(plan->import, "%s.part", draft->ranges->layer->label);
    // Words without a dot could be a section's or a reserved name.
    bool is_usable = label && isalpha((unsigned char)*label) && strchr(label, '.');
    for (int i = 0; is_usable && i < draft->index && import_spend(plan->import, 1); i++)
        if (plan->layers[i]->name && strcmp(plan->layers[i]->name, label) == 0)
            label = import_format(plan->import, "%s-%d", label, draft->index);
    const char *kind = strcmp(draft->section, "convolutional") == 0 ? "conv" : draft->section;
    draft->name = is_usable ? label : import_format(plan->import, "%s%d", kind, draft->index);
}

static void add_lines(Writer *writer, const char *lines) {
    Import *import = writer->plan->import;
    char *rest = import_format(import, "%s", lines);
    for (char *line; !import->failed && (line = strsep(&rest, "\n"));)
        if (*line && !cfg_add_line(writer->cfg, line, ++writer->line, import->error))
            import->failed = true;
}

static const char *name_for(const Draft *layer, const Draft *reader) {
    return layer->name && (layer->needs_name || !is_adjacent(layer, reader)) ? layer->name : "-1";
}

static void print_sources(FILE *stream, const Draft *draft) {
    for (int i = 0; i < draft->range_count; i++) {
        ChannelRange range = draft->ranges[i];
        fprintf(stream, "%s%s", i ? "," : "layers=", name_for(range.layer, draft));
        if (range.end - range.first < range.layer->shape.channels)
            fprintf(stream, "[%d:%d]", range.first, range.end);
    }
    for (const Reference *r = draft->references; r < draft->references + draft->reference_count;
         r++) {
        fprintf(stream, "\n%s=", r->key);
        for (int i = 0; i < r->count; i++)
            fprintf(stream, "%s%s", i ? "," : "", name_for(r->layers[i], draft));
    }
}

static void add_section(Writer *writer, Draft *draft) {
    if (draft->needs_name)
        choose_name(writer->plan, draft);
    char *text;
    size_t length;
    FILE *stream = must_open_memory(&text, &length);
    fprintf(stream, "[%s]\n", draft->section);
    if (draft->name)
        fprintf(stream, "name=%s\n", draft->name);
    print_sources(stream, draft);
    fprintf(stream, "\n%s", draft->keys);
    if (draft->has_activation && (draft->weights || draft->activation != ACTIVATION_LINEAR)) {
        const char *name = activation_names[draft->activation];
        fprintf(stream, "activation=%.*s", (int)strcspn(name, "|"), name);
    }
    must_close_memory(stream);
    writer->line += 2;
    add_lines(writer, text);
    free(text);
    if (draft->label && !draft->name && !writer->plan->import->failed)
        writer->cfg->sections[draft->index + 1].comment = must_strdup(draft->label);
}

Cfg *plan_cfg(Plan *plan, const char *net_lines) {
    Import *import = plan->import;
    Writer writer = {plan, cfg_create(import->path), 0};
    mark_named_layers(plan);
    add_lines(&writer, "[net]");
    add_lines(&writer, net_lines);
    for (int i = 0; i < plan->count && !import->failed; i++)
        add_section(&writer, plan->layers[i]);
    if (!import->failed)
        return writer.cfg;
    cfg_free(writer.cfg);
    return NULL;
}
