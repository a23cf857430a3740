#include "onnx/import/plan.h"

#include <stdarg.h>

enum { MAX_ROUTE_RANGES = 256 };

static Draft *new_draft(Plan *plan, const char *section, Shape shape) {
    Draft *draft = import_allocate(plan->import, 1, sizeof *draft);
    *draft = (Draft){.section = section, .keys = "", .shape = shape};
    return draft;
}

void plan_start(Plan *plan, Import *import, Shape input) {
    *plan = (Plan){.import = import};
    plan->input = new_draft(plan, NULL, input);
    plan->input->name = "input";
    // [net]'s mean and std can take a scaling of the colours.
    if (input.channels <= 3)
        draft_set_weights(plan, plan->input, NULL);
    plan->input->has_activation = false;
}

void plan_free(Plan *plan) {
    free(plan->layers);
}

Draft *plan_add(Plan *plan, const char *section, Shape shape, Feature *input) {
    if (plan->count >= MAX_LAYERS)
        import_fail(plan->import, NULL, "the network is over the limit of %d layers", MAX_LAYERS);
    Draft *draft = new_draft(plan, section, shape);
    draft->input = input;
    APPEND(plan->layers, plan->count, draft);
    return draft;
}

void draft_add_keys(Plan *plan, Draft *draft, const char *format, ...) {
    char keys[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(keys, sizeof keys, format, arguments);
    va_end(arguments);
    draft->keys = import_format(plan->import, "%s%s", draft->keys, keys);
}

void draft_refer(Plan *plan, Draft *draft, const char *key, Feature *const *features, int count) {
    Reference *reference = &draft->references[draft->reference_count++];
    *reference = (Reference){key, import_allocate(plan->import, (size_t)count, sizeof(Feature *)),
                             import_allocate(plan->import, (size_t)count, sizeof(Draft *)), count};
    memcpy(reference->features, features, sizeof(Feature *) * count);
}

void draft_set_weights(Plan *plan, Draft *draft, Value *weights) {
    int filters = draft->shape.channels;
    draft->weights = weights;
    draft->has_activation = true;
    draft->scale = import_allocate(plan->import, 2 * (size_t)filters, sizeof(float));
    draft->shift = draft->scale + filters;
    for (int i = 0; i < filters; i++)
        draft->scale[i] = 1;
}

Feature *feature_create(Plan *plan, int count) {
    Feature *feature =
        import_allocate(plan->import, 1, sizeof *feature + sizeof(Channel) * (size_t)count);
    *feature = (Feature){(Channel *)(feature + 1), count, 1};
    return feature;
}

Feature *feature_of_layer(Plan *plan, Draft *layer) {
    Feature *feature = feature_create(plan, layer->shape.channels);
    for (int i = 0; i < feature->count; i++)
        feature->channels[i] = (Channel){.layer = layer, .index = i};
    return feature;
}

Shape feature_shape(const Feature *feature) {
    Shape source = feature->channels[0].layer->shape;
    return (Shape){feature->count, source.height / feature->step, source.width / feature->step};
}

static Draft *surviving(Draft *layer) {
    while (layer->merged_into)
        layer = layer->merged_into;
    return layer;
}

// Calls `visit` on the draft's input and on each feature that it refers to.
static void visit_features(Draft *draft, void (*visit)(const Feature *, void *), void *context) {
    if (draft->input)
        visit(draft->input, context);
    for (int i = 0; i < draft->reference_count; i++)
        for (int j = 0; j < draft->references[i].count; j++)
            visit(draft->references[i].features[j], context);
}

static void count_readers(const Feature *feature, void *context) {
    (void)context;
    for (int i = 0; i < feature->count; i++)
        if (i == 0 || feature->channels[i].layer != feature->channels[i - 1].layer)
            feature->channels[i].layer->readers++;
}

// The layer whose channels, all and in order, are the feature; or NULL.
static Draft *sole_source(const Feature *feature) {
    Draft *layer = feature->channels[0].layer;
    for (int i = 0; i < feature->count; i++)
        if (feature->channels[i].layer != layer || feature->channels[i].index != i)
            return NULL;
    return feature->count == layer->shape.channels ? surviving(layer) : NULL;
}

static bool can_scale(const Plan *plan, const Draft *source, const Draft *scaling) {
    for (int i = 0; source == plan->input && i < source->shape.channels; i++)
        if (!(scaling->scale[i] > 0))
            return false;
    return source->scale;
}

static void merge_into_source(Plan *plan, Draft *draft) {
    bool only_activates = strcmp(draft->section, "activation") == 0;
    Draft *source = only_activates || draft->only_scales ? sole_source(draft->input) : NULL;
    if (!source || source->readers != 1 || source->activation != ACTIVATION_LINEAR ||
        !(only_activates ? source->has_activation : can_scale(plan, source, draft)))
        return;
    for (int i = 0; draft->only_scales && i < source->shape.channels; i++) {
        source->scale[i] *= draft->scale[i];
        source->shift[i] = source->shift[i] * draft->scale[i] + draft->shift[i];
    }
    source->activation = draft->activation;
    source->readers = draft->readers;
    draft->merged_into = source;
}

// Stores filters in the order in which they are read, so that few ranges describe the reading.
static void place_filters(const Feature *feature, void *context) {
    Plan *plan = context;
    for (int i = 0; i < feature->count; i++) {
        Draft *layer = surviving(feature->channels[i].layer);
        if (!layer->filters_may_move)
            continue;
        // While filters are being placed, positions count from 1, and the last item is the count.
        int filters = layer->shape.channels;
        if (!layer->position)
            layer->position = import_allocate(plan->import, (size_t)filters + 1, sizeof(int));
        int *position = &layer->position[feature->channels[i].index];
        if (!*position)
            *position = ++layer->position[filters];
    }
}

static void complete_positions(Draft *layer) {
    for (int i = 0, filters = layer->shape.channels; layer->position && i < filters; i++)
        layer->position[i] =
            layer->position[i] ? layer->position[i] - 1 : layer->position[filters]++;
}

static int ranges_of(Plan *plan, const Feature *feature, ChannelRange ranges[MAX_ROUTE_RANGES]) {
    int count = 0;
    for (const Channel *at = feature->channels; at < feature->channels + feature->count; at++) {
        Draft *layer = surviving(at->layer);
        int index = layer->position ? layer->position[at->index] : at->index;
        if (count && ranges[count - 1].layer == layer && ranges[count - 1].end == index)
            ranges[count - 1].end++;
        else if (count < MAX_ROUTE_RANGES)
            ranges[count++] = (ChannelRange){layer, index, index + 1};
        else
            import_fail(plan->import, NULL,
                        "it shuffles channels into more than the limit of %d ranges for a route",
                        MAX_ROUTE_RANGES);
    }
    return count;
}

static Draft *last_layer(const Plan *plan) {
    return plan->count ? plan->layers[plan->count - 1] : plan->input;
}

// A layer that gives just the feature. It adds a route unless one is there; with `must_be_last`,
// unless it is the last.
static Draft *layer_for(Plan *plan, const Feature *feature, bool must_be_last) {
    ChannelRange ranges[MAX_ROUTE_RANGES];
    int count = ranges_of(plan, feature, ranges);
    Draft *found = count == 1 && ranges->end - ranges->first == ranges->layer->shape.channels
                       ? ranges->layer
                       : NULL;
    for (int i = plan->count - 1; !found && i >= 0 && import_spend(plan->import, 1); i--)
        if (plan->layers[i]->range_count == count &&
            memcmp(plan->layers[i]->ranges, ranges, sizeof *ranges * count) == 0)
            found = plan->layers[i];
    if (found && (!must_be_last || found == last_layer(plan)))
        return found;
    if (found && count > 1) {
        ranges[0] = (ChannelRange){found, 0, found->shape.channels};
        count = 1;
    }
    Draft *route = plan_add(plan, "route", feature_shape(feature), NULL);
    route->ranges = import_allocate(plan->import, (size_t)count, sizeof *ranges);
    route->range_count = count;
    memcpy(route->ranges, ranges, sizeof *ranges * count);
    return route;
}

static bool is_last(const Plan *plan, const Feature *feature) {
    return sole_source(feature) == last_layer(plan);
}

static void add_with_routes(Plan *plan, Draft *draft) {
    Reference *references = draft->references;
    bool commutes = strcmp(draft->section, "shortcut") == 0 || strcmp(draft->section, "sam") == 0;
    if (commutes && is_last(plan, references->features[0])) {
        Feature *other = draft->input;
        draft->input = references->features[0];
        references->features[0] = other;
    }
    for (int i = 0; i < draft->reference_count; i++)
        for (int j = 0; j < references[i].count; j++)
            references[i].layers[j] = layer_for(plan, references[i].features[j], false);
    if (draft->input)
        layer_for(plan, draft->input, true);
    APPEND(plan->layers, plan->count, draft);
}

void plan_finish(Plan *plan) {
    Draft **drafts = plan->layers;
    int count = plan->count;
    Feature *output = plan->output;
    if (output)
        count_readers(output, NULL);
    for (int i = 0; i < count; i++)
        visit_features(drafts[i], count_readers, NULL);
    for (int i = 0; i < count; i++)
        merge_into_source(plan, drafts[i]);
    for (int i = 0; i < count; i++)
        if (drafts[i]->groups_filters)
            visit_features(drafts[i], place_filters, plan);
    for (int i = 0; i < count; i++)
        complete_positions(drafts[i]);
    plan->layers = NULL;
    plan->count = 0;
    for (int i = 0; i < count && !plan->import->failed; i++)
        if (!drafts[i]->merged_into)
            add_with_routes(plan, drafts[i]);
    if (output)
        layer_for(plan, output, true);
    if (plan->count == 0)
        plan_add(plan, "empty", plan->input->shape, NULL);
    free(drafts);
}
