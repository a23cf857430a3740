#include "model/weights.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/file_guard.h"
#include "ops/layers.h"

typedef struct {
    int32_t major, minor, revision;
} Version;

typedef struct {
    const char *path;
    int descriptor;
    size_t size, header_size;
    Version version;
    bool is_backbone;
    bool holds_all; // also what the cfg says not to load, since saving ignores dontload
} WeightsFile;

static bool read_at(const WeightsFile *file, void *to, size_t bytes, size_t offset, Error *error) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count =
            pread(file->descriptor, (char *)to + done, bytes - done, (off_t)(offset + done));
        if (count <= 0)
            return FAIL(error, "%s: cannot read it: %s", file->path,
                        count < 0 ? strerror(errno) : "it ends early");
        done += (size_t)count;
    }
    return true;
}

// The oldest files have the bits of floats here, and Darknet's sum of them wraps around.
static bool read_header(WeightsFile *file, uint64_t *seen, Error *error) {
    Version *version = &file->version;
    *version = (Version){0, 2, 0};
    if (file->size >= sizeof *version && !read_at(file, version, sizeof *version, 0, error))
        return false;
    int32_t number = (int32_t)(10 * (uint32_t)version->major + (uint32_t)version->minor);
    size_t seen_size = number >= 2 ? sizeof(uint64_t) : sizeof(uint32_t);
    file->header_size = sizeof *version + seen_size;
    *seen = 0;
    return file->size < file->header_size || read_at(file, seen, seen_size, sizeof *version, error);
}

static bool is_oldest_format(const WeightsFile *file) {
    return (uint32_t)file->version.major > 1000 || (uint32_t)file->version.minor > 1000;
}

static bool is_wanted(const Layer *layer, const Parameter *parameter) {
    bool normalization = parameter->role == PARAMETER_SCALE || parameter->role == PARAMETER_MEAN ||
                         parameter->role == PARAMETER_VARIANCE;
    return !layer->common.dontload && !(normalization && layer->common.dontloadscales);
}

static size_t stored_bytes(const WeightsFile *file, const Layer *layer) {
    size_t bytes = 0;
    for (int i = 0; i < layer->parameter_count; i++)
        if (file->holds_all || is_wanted(layer, &layer->parameters[i]))
            bytes += parameter_size(&layer->parameters[i]) * sizeof(float);
    return bytes;
}

// offsets[i] is where layer i starts, and offsets[layer_count] where the file should end.
static void refuse_size(const WeightsFile *file, const Network *network, const size_t *offsets,
                        Error *error) {
    size_t expected = offsets[network->layer_count];
    int parting = -1;
    for (int i = 0; i < network->layer_count; i++)
        if (offsets[i + 1] > offsets[i] && (parting < 0 || offsets[i] <= file->size))
            parting = i;
    const Layer *layer = &network->layers[max_int(parting, 0)];
    bool is_short = file->size < expected;
    error_set(error, ERROR_GENERAL,
              "%s: the file is too %s for %s: it has %zu bytes and the cfg needs %zu. It %s layer "
              "%d ([%s], line %d). Use the cfg that these weights were trained with (compare "
              "classes and filters)%s",
              file->path, is_short ? "short" : "long", network->cfg->path, file->size, expected,
              is_short ? "runs out at" : "goes on after the last weights, in", layer->index,
              layer->kind->name, layer->section->line, is_short ? ", or download them again" : "");
}

// If the file's size is this network's with another number of classes, gives how many of the first
// layers do not depend on that number. Else 0.
static int layers_before_other_classes(const WeightsFile *file, const Network *network,
                                       const size_t *offsets) {
    int shared_layers = -1;
    long class_bytes = 0, classes = 0;
    for (int i = 1; i < network->layer_count; i++) {
        const Head *head = network->layers[i].head;
        if (!head)
            continue;
        long filter_bytes =
            (long)(offsets[i] - offsets[i - 1]) / network->layers[i - 1].shape.channels;
        class_bytes += filter_bytes * head->anchor_count;
        classes = head->classes;
        shared_layers = shared_layers < 0 ? i - 1 : shared_layers;
    }
    long excess = (long)file->size - (long)offsets[network->layer_count];
    bool fits = class_bytes > 0 && excess % class_bytes == 0 && classes + excess / class_bytes > 0;
    return fits && !is_oldest_format(file) ? shared_layers : 0;
}

static void suggest_backbone(const WeightsFile *file, const Network *network, const size_t *offsets,
                             Error *error) {
    int layers = layers_before_other_classes(file, network, offsets);
    if (layers == 0)
        return;
    char *cfg = quoted_for_shell(network->cfg->path), *weights = quoted_for_shell(file->path);
    error_append(error,
                 ". To train them on other classes, cut a backbone first: nn partial %s %s "
                 "backbone.weights %d",
                 cfg, weights, layers);
    free(cfg);
    free(weights);
}

// Text and archives can pass for the oldest header, so only their size identifies them.
static bool refuse_file(const WeightsFile *file, const Network *network, const size_t *offsets,
                        Error *error) {
    if (is_oldest_format(file))
        return FAIL(error,
                    "%s: this is not a Darknet weights file (%zu bytes, no such header); check the "
                    "order of the arguments, or download it again",
                    file->path, file->size);
    refuse_size(file, network, offsets, error);
    if (file->is_backbone)
        suggest_backbone(file, network, offsets, error);
    return false;
}

// dontload=1 on the last layers is a way to take the others from a network with other classes.
static bool skips_last_weights(const Network *network, const size_t *offsets) {
    for (int i = 0; i < network->layer_count; i++)
        if (network->layers[i].parameter_count && network->layers[i].common.dontload)
            return offsets[i] == offsets[network->layer_count];
    return false;
}

// How many layers the file holds in full with nothing left over, or -1.
static int whole_layers(const WeightsFile *file, const Network *network, const size_t *offsets) {
    int count = network->layer_count;
    if (file->size > offsets[count] && skips_last_weights(network, offsets) &&
        !is_oldest_format(file))
        return count;
    while (count >= 0 && offsets[count] != file->size)
        count--;
    return count == network->layer_count || file->size > file->header_size ? count : -1;
}

// The file has [rows][channels][taps]; nn has [rows][taps][channels].
static void transpose(float *to, const float *from, size_t from_rows, size_t from_columns) {
    for (size_t column = 0; column < from_columns; column++)
        for (size_t row = 0; row < from_rows; row++)
            *to++ = from[row * from_columns + column];
}

// Transposes each of `count` matrices.
static bool transpose_in_place(float *values, size_t count, size_t rows, size_t columns,
                               Error *error) {
    if (rows == 1 || columns == 1)
        return true;
    size_t size = rows * columns;
    float *copy = try_alloc(size * sizeof *copy, error);
    if (!copy)
        return false;
    for (float *matrix = values; matrix < values + count * size; matrix += size)
        transpose(matrix, memcpy(copy, matrix, size * sizeof *copy), rows, columns);
    free(copy);
    return true;
}

static bool all_usable(const Parameter *parameter) {
    float least = parameter->role == PARAMETER_VARIANCE ? -BATCH_NORM_EPSILON : -INFINITY;
    int unusable = 0;
    for (size_t i = 0, size = parameter_size(parameter); i < size; i++)
        unusable |= !(parameter->values[i] > least) | !(parameter->values[i] < INFINITY);
    return !unusable;
}

static bool load_parameter(const WeightsFile *file, const Layer *layer, Parameter *parameter,
                           size_t offset, Error *error) {
    if (!read_at(file, parameter->values, parameter_size(parameter) * sizeof(float), offset, error))
        return false;
    if (!all_usable(parameter))
        return FAIL(error,
                    "%s: layer %d ([%s], line %d of the cfg) has a NaN, an infinity or a negative "
                    "variance; the file is damaged, is for another cfg, or comes from a training "
                    "run that diverged",
                    file->path, layer->index, layer->kind->name, layer->section->line);
    size_t rows = (size_t)parameter->rows, row_size = (size_t)parameter->taps * parameter->channels;
    bool is_flipped =
        parameter->is_flipped || (layer->kind == &connected_layer && is_oldest_format(file));
    return (!is_flipped || transpose_in_place(parameter->values, 1, row_size, rows, error)) &&
           transpose_in_place(parameter->values, rows, (size_t)parameter->channels,
                              (size_t)parameter->taps, error);
}

static bool load_layer(const WeightsFile *file, Layer *layer, size_t offset, Error *error) {
    bool skipped = false;
    for (int i = 0; i < layer->parameter_count; i++) {
        Parameter *parameter = &layer->parameters[i];
        bool is_stored = file->holds_all || is_wanted(layer, parameter);
        // dontload says where training starts. Weights that were trained so are then used whole.
        if (file->is_backbone ? !is_wanted(layer, parameter) : !is_stored) {
            parameter_initialize(parameter, random_seeded((uint64_t)layer->index));
            skipped = true;
        } else if (!load_parameter(file, layer, parameter, offset, error)) {
            return false;
        }
        offset += is_stored ? parameter_size(parameter) * sizeof(float) : 0;
    }
    if (skipped)
        warning("%s: layer %d is told not to load its weights, and keeps untrained ones",
                cfg_place(layer->section, NULL).text, layer->index);
    return true;
}

static bool load_layers(const WeightsFile *file, Network *network, const size_t *offsets, int count,
                        Error *error) {
    int first_failed = count;
#pragma omp parallel for schedule(dynamic) if (file->size > 16 << 20)
    for (int i = 0; i < count; i++) {
        Error failure;
        if (load_layer(file, &network->layers[i], offsets[i], &failure))
            continue;
#pragma omp critical
        if (i < first_failed) {
            first_failed = i;
            *error = failure;
        }
    }
    return first_failed == count;
}

static bool load_file(WeightsFile *file, Network *network, int wanted_layers, int *backbone_layers,
                      Error *error) {
    struct stat status;
    if (fstat(file->descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return FAIL(error, "%s: weights must be a regular file", file->path);
    file->size = (size_t)status.st_size;
    if (!read_header(file, &network->seen, error))
        return false;
    file->holds_all =
        file->size == file->header_size + network_parameter_size(network) * sizeof(float);
    size_t *offsets = NEW_ARRAY(size_t, network->layer_count + 1);
    offsets[0] = file->header_size;
    for (int i = 0; i < network->layer_count; i++)
        offsets[i + 1] = offsets[i] + stored_bytes(file, &network->layers[i]);
    int count = whole_layers(file, network, offsets);
    if (count < 0 && wanted_layers &&
        wanted_layers <= layers_before_other_classes(file, network, offsets))
        count = wanted_layers;
    bool fits = backbone_layers ? count >= 0 : count == network->layer_count;
    bool ok = fits ? network_allocate_parameters(network, error) &&
                         load_layers(file, network, offsets, count, error)
                   : refuse_file(file, network, offsets, error);
    if (backbone_layers)
        *backbone_layers = count;
    free(offsets);
    return ok;
}

static bool load_path(Network *network, const char *path, int wanted_layers, int *backbone_layers,
                      Error *error) {
    if (!check_input(path, error))
        return false;
    WeightsFile file = {.path = path,
                        .is_backbone = backbone_layers,
                        .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.descriptor < 0)
        return FAIL(error, "%s: cannot open it: %s", path, strerror(errno));
    bool ok = load_file(&file, network, wanted_layers, backbone_layers, error);
    close(file.descriptor);
    return ok;
}

bool weights_load(Network *network, const char *path, Error *error) {
    return load_path(network, path, 0, NULL, error);
}

bool weights_load_backbone(Network *network, const char *path, int *layer_count, Error *error) {
    return load_path(network, path, 0, layer_count, error);
}

bool weights_load_first(Network *network, const char *path, int wanted, int *layer_count,
                        Error *error) {
    return load_path(network, path, wanted, layer_count, error);
}

static void save_parameter(const Parameter *parameter, FILE *stream) {
    size_t row_size = (size_t)parameter->taps * parameter->channels;
    float *row = NEW_ARRAY(float, row_size);
    for (int i = 0; i < parameter->rows; i++) {
        transpose(row, parameter->values + i * row_size, parameter->taps, parameter->channels);
        fwrite(row, sizeof *row, row_size, stream);
    }
    free(row);
}

// Darknet saves these as it does the others, and then cannot read its own file.
static void save_flipped(const Parameter *parameter, FILE *stream) {
    size_t row_size = (size_t)parameter->taps * parameter->channels;
    for (size_t channel = 0; channel < (size_t)parameter->channels; channel++)
        for (size_t at = channel; at < row_size; at += (size_t)parameter->channels)
            for (int row = 0; row < parameter->rows; row++)
                fwrite(&parameter->values[row * row_size + at], sizeof(float), 1, stream);
}

bool weights_save(const Network *network, int layer_count, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    fwrite(&(Version){0, 2, 5}, sizeof(Version), 1, file.stream);
    fwrite(&network->seen, sizeof network->seen, 1, file.stream);
    for (int i = 0; i < layer_count; i++) {
        for (int j = 0; j < network->layers[i].parameter_count; j++) {
            const Parameter *parameter = &network->layers[i].parameters[j];
            (parameter->is_flipped ? save_flipped : save_parameter)(parameter, file.stream);
        }
    }
    return atomic_file_commit(&file, FILE_DURABLE, error);
}
