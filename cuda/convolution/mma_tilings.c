// The tilings that the mma.sync kernel can run a convolution with, and an estimate of each one's
// time.
#include "base/alloc.h"
#include "convolution/mma.h"

enum { BANK_BYTES = 128, TABLE_ENTRY_BYTES = 8, BLOCK_RESERVED_BYTES = 1024, SCHEDULERS = 4 };
enum { MAX_TILE_FILTERS = 256, MAX_SLICES = 16, MAX_STRIP_DIVISIONS = 8, TILINGS_TO_OFFER = 32 };

enum { STEM_PAIR_WARP_PIXELS = 32 };

// Pixels and filters. Each has an instance in mma_kernel.cuh.
static const int warp_tiles[][2] = {{64, 64}, {64, 32}, {32, 64}, {32, 32}, {16, 32}, {64, 16}};

static bool is_pointwise(const Window *window) {
    return window->size == 1 && window->padding == 0 && window->stride_x * window->stride_y == 1;
}

static MmaPatch patch_of(const Convolution *convolution, int tile_pixels, int strip_width) {
    const Window *window = &convolution->window;
    const View *input = &convolution->input, *output = &convolution->outputs[0];
    int pixels = (int)view_pixel_count(output), reach = (window->size - 1) * window->dilation + 1;
    MmaPatch patch = {
        .batch = 1, .input_width = 1, .input_height = pixels, .width = 1, .height = pixels};
    if (!is_pointwise(window))
        patch = (MmaPatch){.batch = input->batch,
                           .input_width = input->width,
                           .input_height = input->height,
                           .width = output->width,
                           .height = output->height};
    patch.picture_lines = (patch.height - 1) * window->stride_y + reach;
    patch.is_pointwise = is_pointwise(window);
    patch.tile_pixels = tile_pixels;
    patch.strips = divide_up(patch.width, strip_width);
    patch.strip_tiles = divide_up(patch.batch * patch.height * strip_width, tile_pixels);
    patch.columns = (strip_width - 1) * window->stride_x + reach;
    bool whole_lines = tile_pixels % strip_width == 0;
    int lines =
        whole_lines ? tile_pixels / strip_width : divide_up(tile_pixels - 1, strip_width) + 1;
    if (!patch.is_pointwise) // whose windows are not clamped to the last pixel
        lines = min_int(lines, patch.batch * patch.height);
    int crossings = whole_lines && patch.height % lines == 0
                        ? 0
                        : min_int(divide_up(lines - 1, patch.height), patch.batch - 1);
    patch.lines =
        (lines - 1) * window->stride_y + reach + crossings * max_int(reach - window->stride_y, 0);
    return patch;
}

// ldmatrix reads eight neighbouring pixels at once. They lie in different banks if a pixel takes an
// odd number of pieces, and the next line of windows carries on in the banks where one ends.
static int conflict_free_line_bytes(int least, int window_line_bytes, int stride) {
    for (int bytes = least; bytes < least + BANK_BYTES; bytes += PIECE_BYTES)
        if ((bytes * stride - window_line_bytes) % BANK_BYTES == 0)
            return bytes;
    return least;
}

MmaSizes mma_sizes(const Convolution *convolution, const MmaTiling *tiling) {
    const Window *window = &convolution->window;
    MmaSizes sizes = {
        .patch =
            patch_of(convolution, tiling->warp_pixels * tiling->pixel_warps, tiling->strip_width),
        .tile_filters = tiling->warp_filters * tiling->filter_warps,
        .total_slices = divide_up(input_pixel_bytes(convolution), SLICE_BYTES),
        .pixel_bytes = tiling->slices * SLICE_BYTES + PIECE_BYTES,
        .threads = 32 * tiling->pixel_warps * tiling->filter_warps * tiling->split_warps};
    sizes.filter_tiles = divide_up(convolution->filters, sizes.tile_filters);
    sizes.chunks = divide_up(sizes.total_slices, tiling->slices);
    sizes.phase_columns = divide_up(sizes.patch.columns, window->stride_x);
    int slots =
        (window->stride_x - 1) * sizes.phase_columns + sizes.patch.columns / window->stride_x;
    sizes.line_bytes = conflict_free_line_bytes(
        slots * sizes.pixel_bytes, tiling->strip_width * sizes.pixel_bytes, window->stride_y);
    sizes.patch_bytes = round_up(sizes.patch.lines * sizes.line_bytes, BANK_BYTES);
    sizes.step_bytes = round_up(sizes.tile_filters, FILTER_GROUP) * SLICE_BYTES;
    sizes.stage_bytes =
        sizes.patch_bytes + tiling->slices * convolution_taps(convolution) * sizes.step_bytes;
    sizes.copied_pixels = sizes.threads * PIECE_BYTES / (tiling->slices * SLICE_BYTES);
    int entries =
        sizes.patch.lines * sizes.patch.columns + MMA_COPIES_AT_ONCE * sizes.copied_pixels;
    sizes.table_bytes =
        sizes.patch.is_pointwise ? 0 : round_up(entries * TABLE_ENTRY_BYTES, BANK_BYTES);
    int split_bytes = (int)sizeof(float) * sizes.patch.tile_pixels * sizes.tile_filters *
                      (tiling->split_warps - 1);
    sizes.shared_bytes = max_int(
        sizes.table_bytes + min_int(tiling->stages, sizes.chunks) * sizes.stage_bytes, split_bytes);
    return sizes;
}

// Narrow strips load more of their neighbours' pixels, and the last strip may be partly empty.
static int best_strip_width(const Convolution *convolution, int tile_pixels) {
    int width = is_pointwise(&convolution->window) ? 1 : convolution->outputs[0].width, best = 1;
    double least = INFINITY;
    for (int i = 0; i < MAX_STRIP_DIVISIONS + 3; i++) {
        int strip_width = min_int(width, i < 3 ? 8 << i : divide_up(width, i - 2));
        MmaPatch patch = patch_of(convolution, tile_pixels, strip_width);
        double cost = (double)patch.strips * patch.strip_tiles *
                      (4.0 * tile_pixels + (double)patch.lines * patch.columns);
        if (cost < least)
            least = cost, best = strip_width;
    }
    return best;
}

static int resident_blocks(const MmaTiling *tiling, const MmaSizes *sizes,
                           const Capabilities *card) {
    int by_registers = MMA_RESIDENT_BLOCKS(tiling->warp_pixels * tiling->warp_filters) *
                       MMA_MAX_WARPS * 32 / sizes->threads;
    return clamp_int(card->multiprocessor_shared_bytes /
                         (sizes->shared_bytes + BLOCK_RESERVED_BYTES),
                     1, by_registers);
}

// The cycles of one block: from its start to its end when it runs alone, and those in which it
// keeps the multiprocessor busy. The constants are fitted to timings on an H100.
typedef struct {
    double latency, busy;
} BlockCycles;

static BlockCycles block_cycles(const Convolution *convolution, const MmaTiling *tiling,
                                const MmaSizes *sizes, const Capabilities *card) {
    const double tensor_share = 0.674, row_cycles = 0.129, loop_cycles = 4.8, step_latency = 42;
    const double patch_byte_cycles = 0.0315 + 0.0165 / tiling->slices, weight_byte_cycles = 0.003;
    const double setup_cycles = sizes->patch.is_pointwise ? 630 : 1070, sum_cycles = 0.037;
    const double start_latency = 160, chunk_latency = 800 + 150.0 / tiling->stages;
    const double byte_latency = 0.0096, sum_latency = 2.42 + 0.12 * (tiling->split_warps - 1);
    double steps = (double)sizes->total_slices * convolution_taps(convolution),
           warp_steps = steps / tiling->split_warps,
           sums = tiling->warp_pixels * tiling->warp_filters,
           warps_per_scheduler = sizes->threads / (32.0 * SCHEDULERS);
    double step_cycles = tensor_share * SCHEDULERS * SLICE_BYTES * sums / card->mma_flops +
                         row_cycles * (tiling->warp_pixels + tiling->warp_filters) + loop_cycles;
    double patch_bytes = (double)sizes->total_slices * SLICE_BYTES * sizes->patch.lines *
                         sizes->patch.columns,
           weight_bytes = steps * sizes->step_bytes;
    return (BlockCycles){
        .latency = start_latency + warp_steps * (step_cycles + step_latency) + sums * sum_latency +
                   sizes->chunks * chunk_latency +
                   (patch_bytes + weight_bytes) * byte_latency / warps_per_scheduler,
        .busy = patch_bytes * patch_byte_cycles + weight_bytes * weight_byte_cycles +
                warps_per_scheduler * (warp_steps * step_cycles +
                                       sums * sum_cycles / tiling->split_warps + setup_cycles)};
}

// Resident blocks hide each other's latency, and the fullest scheduler sets their pace.
static double estimate(const Convolution *convolution, const MmaTiling *tiling,
                       const MmaSizes *sizes, const Capabilities *card) {
    const double launch_cycles = 435;
    BlockCycles block = block_cycles(convolution, tiling, sizes, card);
    int resident = resident_blocks(tiling, sizes, card), warps = resident * sizes->threads / 32;
    double blocks = ceil((double)sizes->filter_tiles * sizes->patch.strips *
                         sizes->patch.strip_tiles / card->multiprocessors);
    double busy =
               warps > SCHEDULERS ? block.busy * round_up(warps, SCHEDULERS) / warps : block.busy,
           rest = fmod(blocks, resident);
    return launch_cycles + floor(blocks / resident) * hypot(block.latency, resident * busy) +
           (rest > 0 ? hypot(block.latency, rest * busy) : 0);
}

typedef struct {
    const Convolution *convolution;
    const Capabilities *card;
    Candidate best[TILINGS_TO_OFFER]; // in the order of their estimates
    int count;
} Search;

static void consider(Search *search, MmaTiling tiling) {
    MmaSizes sizes = mma_sizes(search->convolution, &tiling);
    if (sizes.shared_bytes > search->card->block_shared_bytes || tiling.stages > sizes.chunks ||
        (tiling.stages == 1 && sizes.chunks > 1 && has_features(search->card, FEATURE_ASYNC_COPY)))
        return;
    if (search->convolution->stem &&
        (tiling.warp_pixels != STEM_PAIR_WARP_PIXELS || tiling.split_warps > 1 ||
         sizes.chunks > 1 || sizes.filter_tiles > 1))
        return;
    Candidate candidate = {.launch = search->convolution->stem ? launch_mma_stem_pair : launch_mma,
                           .layout = LAYOUT_TILES_OF_16,
                           .estimate = estimate(search->convolution, &tiling, &sizes, search->card),
                           .shared_bytes = sizes.shared_bytes,
                           .needs = tiling.stages > 1 ? FEATURE_ASYNC_COPY : 0,
                           .mma = tiling};
    int place = search->count;
    search->count = min_int(search->count + 1, TILINGS_TO_OFFER);
    for (; place > 0 && search->best[place - 1].estimate > candidate.estimate; place--)
        if (place < TILINGS_TO_OFFER)
            search->best[place] = search->best[place - 1];
    if (place < TILINGS_TO_OFFER)
        search->best[place] = candidate;
}

// A stage holds all slices, or a power of two.
static void consider_pipelines(Search *search, MmaTiling tiling) {
    int slices = divide_up(input_pixel_bytes(search->convolution), SLICE_BYTES),
        taps = convolution_taps(search->convolution);
    int most_stages = has_features(search->card, FEATURE_ASYNC_COPY) ? MMA_MAX_STAGES : 1;
    for (int power = 1; power < 2 * slices && power <= MAX_SLICES; power *= 2) {
        tiling.slices = min_int(power, slices);
        int steps = tiling.slices * taps;
        if (steps > MMA_MAX_STEPS || (steps == 1 && slices > 1) ||
            tiling.slices % tiling.split_warps || slices % tiling.split_warps)
            continue;
        for (tiling.stages = 1; tiling.stages <= most_stages; tiling.stages++)
            consider(search, tiling);
    }
}

// A tile of filters starts on a whole group, and none is half empty.
static bool suits_filters(const MmaTiling *tiling, int filters) {
    int tile = tiling->warp_filters * tiling->filter_warps;
    if (tiling->warp_filters < FILTER_GROUP)
        return tile == round_up(filters, tiling->warp_filters) && tile % FILTER_GROUP;
    return tile <= MAX_TILE_FILTERS &&
           3 * round_up(filters, tile) <= 4 * round_up(filters, FILTER_GROUP);
}

static void consider_warps(Search *search, int variant) {
    const Convolution *convolution = search->convolution;
    MmaTiling tiling = {.warp_pixels = warp_tiles[variant][0],
                        .warp_filters = warp_tiles[variant][1]};
    for (tiling.pixel_warps = 1; tiling.pixel_warps <= MMA_MAX_WARPS;
         tiling.pixel_warps += tiling.pixel_warps < 4 ? 1 : 2) {
        tiling.strip_width = best_strip_width(convolution, tiling.warp_pixels * tiling.pixel_warps);
        int most = MMA_MAX_WARPS / tiling.pixel_warps;
        for (tiling.filter_warps = 1; tiling.filter_warps <= most; tiling.filter_warps++)
            for (tiling.split_warps = 1; tiling.filter_warps * tiling.split_warps <= most;
                 tiling.split_warps *= 2)
                if (suits_filters(&tiling, convolution->filters) &&
                    tiling.pixel_warps * tiling.filter_warps * tiling.split_warps >= 3)
                    consider_pipelines(search, tiling);
    }
}

static bool suits_stem_pair(const Convolution *stem, const Convolution *second) {
    const Window *window = &stem->window;
    return stem->input.type == VALUE_FP16 && second->input.type == VALUE_FP16 &&
           window->size == 3 && window->dilation == 1 && window->stride_x == window->stride_y &&
           !stem->residual.data && has_fast_epilogue(stem) && !is_pointwise(&second->window);
}

void offer_mma(CandidateList *list, const Convolution *convolution, const Capabilities *card) {
    const Window *window = &convolution->window;
    enum { MAX_STRIDE = 4, MAX_REACH = 32 }; // a larger patch would not fit
    if (!suits_tensor_cores(convolution) || window->groups > 1 || convolution->input.channels % 8 ||
        max_int(window->stride_x, window->stride_y) > MAX_STRIDE ||
        window->size * window->dilation > MAX_REACH ||
        (convolution->stem && !suits_stem_pair(convolution->stem, convolution)))
        return;
    Search search = {.convolution = convolution, .card = card};
    for (int variant = 0; variant < COUNT_OF(warp_tiles); variant++)
        if (warp_tiles[variant][1] >= FILTER_GROUP || !has_int8_tensors(convolution))
            consider_warps(&search, variant);
    for (const Candidate *at = search.best; at < search.best + search.count; at++)
        add_candidate(list, *at, "mma %dx%d, %dx%dx%d warps, %d stages of %d%s",
                      at->mma.warp_pixels, at->mma.warp_filters, at->mma.pixel_warps,
                      at->mma.filter_warps, at->mma.split_warps, at->mma.stages, at->mma.slices,
                      convolution->stem ? ", with the stem" : "");
}
