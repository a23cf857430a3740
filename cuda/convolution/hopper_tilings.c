// The tilings that the Hopper kernel can run a convolution with, and a guess at the time of each.
#include "base/alloc.h"
#include "convolution/hopper.h"

// With half of a multiprocessor's shared memory, the next kernel can start beside this one.
enum { HALF_SHARED_BYTES = 113 << 10, LEAST_INPUT_BYTES = 48 << 10 };

// TMA's limits.
enum { MAX_STRIDE = 8, MAX_REACH = 120 };

// A cluster's limit, and the least work that pays for exchanging sums.
enum { MAX_SPLITS = 8, LEAST_SPLIT_STEPS = 4 };

// Loading every tap apart costs TMA more than its bytes suggest.
#define UNSHARED_ROWS_PENALTY 1.2

// Multicast spares the L2 cache, and the power that it takes.
enum { LEAST_MULTICAST_FILTERS = 128 };
#define MULTICAST_GAIN 0.98

TileSizes tile_sizes(const Convolution *convolution, const Tiling *tiling, WeightLayout layout) {
    const Window *window = &convolution->window;
    const View *output = &convolution->outputs[0];
    TileSizes sizes = {
        .line = output->width + (tiling->shares_rows ? window->padding * window->dilation : 0),
        .tile_rows = tiling->rows * tiling->team_size,
        .filter_tiles = divide_up(convolution->filters, tiling->filters),
        .chunks = divide_up(convolution->input.channels, layout_channels(convolution, layout)) /
                  tiling->splits,
        .taps_per_load = tiling->shares_rows ? window->size : 1,
        .row_bytes = 2 * layout_depth(layout)};
    sizes.positions = output->batch * output->height * sizes.line;
    sizes.row_tiles = divide_up(sizes.positions, sizes.tile_rows);
    sizes.row_tiles += tiling->multicasts && sizes.row_tiles % 2;
    sizes.steps = sizes.chunks * convolution_taps(convolution);
    sizes.loads = sizes.steps / sizes.taps_per_load;
    sizes.load_rows = sizes.tile_rows + (sizes.taps_per_load - 1) * window->dilation;
    sizes.input_stage_bytes = round_up(sizes.load_rows * sizes.row_bytes, STAGE_ALIGNMENT);
    sizes.weight_stage_bytes = tiling->filters * sizes.row_bytes;
    sizes.inbox_bytes = (int)sizeof(float) * sizes.tile_rows * tiling->filters / tiling->splits *
                        (tiling->splits - 1);
    if (convolution->chained)
        sizes.inbox_bytes = 2 * convolution->filters * convolution->chained->filters;
    return sizes;
}

static int tiles_per_block(const Tiling *tiling, const TileSizes *sizes) {
    return divide_up(sizes->row_tiles * sizes->filter_tiles, tiling->blocks);
}

static int stages_within(int bytes, int stage_bytes, double needed) {
    return (int)fmin(fmin(needed, MAX_STAGES), floor((double)bytes / stage_bytes));
}

// Resident weights need every block to keep to one tile of filters.
static bool try_resident(Tiling *tiling, const TileSizes *sizes, int bytes) {
    Tiling resident = *tiling;
    resident.blocks -= tiling->blocks % sizes->filter_tiles;
    int tiles = tiles_per_block(tiling, sizes);
    if (tiles == 1 || sizes->steps > MAX_STAGES || resident.blocks == 0 ||
        tiles_per_block(&resident, sizes) > tiles + tiles / 16)
        return false;
    resident.resident = true;
    resident.weight_stages = sizes->steps;
    resident.input_stages = stages_within(bytes - sizes->steps * sizes->weight_stage_bytes,
                                          sizes->input_stage_bytes, (double)tiles * sizes->loads);
    if (resident.input_stages < 2 ||
        (resident.input_stages * sizes->input_stage_bytes < LEAST_INPUT_BYTES &&
         resident.input_stages < tiles * sizes->loads))
        return false;
    *tiling = resident;
    return true;
}

// A stage is given back one step late, so a ring that is used again needs two.
static bool share_out_memory(Tiling *tiling, const TileSizes *sizes, int bytes) {
    bytes -= BARRIER_BYTES + STAGE_ALIGNMENT + sizes->inbox_bytes;
    if (try_resident(tiling, sizes, bytes))
        return true;
    double tiles = tiles_per_block(tiling, sizes);
    int load_bytes = sizes->input_stage_bytes + sizes->taps_per_load * sizes->weight_stage_bytes;
    tiling->input_stages =
        stages_within(max_int(bytes, 2 * load_bytes), load_bytes, tiles * sizes->loads);
    tiling->weight_stages = stages_within(bytes - tiling->input_stages * sizes->input_stage_bytes,
                                          sizes->weight_stage_bytes, tiles * sizes->steps);
    return tiling->weight_stages >= fmin(3, tiles * sizes->steps);
}

static int stage_bytes(const Tiling *tiling, const TileSizes *sizes) {
    return tiling->input_stages * sizes->input_stage_bytes +
           tiling->weight_stages * sizes->weight_stage_bytes;
}

int hopper_shared_bytes(const Tiling *tiling, const TileSizes *sizes) {
    return STAGE_ALIGNMENT + BARRIER_BYTES + stage_bytes(tiling, sizes) + sizes->inbox_bytes;
}

// Large clusters cannot fill the card, and then some wait for a second turn.
static double splitting_cycles(const Tiling *tiling, const TileSizes *sizes, double cycles,
                               int multiprocessors) {
    const double split_cycles = 390, bytes_per_cycle = 8.6, second_turn = 1.75;
    bool crowded =
        tiling->splits > 2 && 11 * tiling->blocks * tiling->splits > 10 * multiprocessors;
    return (cycles + split_cycles * tiling->splits + sizes->inbox_bytes / bytes_per_cycle) *
           (crowded ? second_turn : 1);
}

static bool can_share_rows(const Window *window) {
    return window->size > 1 && window->stride_x == 1 && window->size == 2 * window->padding + 1;
}

// wgmma, loads and epilogues overlap when teams take turns, and the slowest sets the pace. The
// constants are fitted to timings on an H100.
static double estimate(const Convolution *convolution, const Tiling *tiling, const TileSizes *sizes,
                       int multiprocessors) {
    const double start_cycles =
        hopper_shared_bytes(tiling, sizes) > HALF_SHARED_BYTES ? 3790 : 3460;
    const double latency_cycles = 660, step_cycles = 83, bytes_per_cycle = 73;
    double tiles = tiles_per_block(tiling, sizes),
           product_cycles = fmax(tiling->filters / 2.0, 20 + tiling->filters / 4.0);
    double products =
        sizes->steps * (product_cycles * sizes->row_bytes / 32 * sizes->tile_rows / WARPGROUP_ROWS +
                        step_cycles / tiling->team_size);
    double bytes =
        (double)sizes->loads * sizes->input_stage_bytes +
        (double)sizes->steps * sizes->weight_stage_bytes / (tiling->resident ? tiles : 1);
    double loads = bytes / fmin(bytes_per_cycle, stage_bytes(tiling, sizes) / latency_cycles);
    double value_cycles = convolution->activation == ACTIVATION_MISH ? 0.051 : 0.037;
    double epilogue = value_cycles * sizes->tile_rows * tiling->filters;
    double alone = epilogue * (1 + 0.72 / tiling->team_size), main_loop = fmax(products, loads);
    double pace = fmax(fmax(main_loop, epilogue), (products + alone) / tiling->team_count);
    double cycles = main_loop + alone + (tiles - 1) * pace;
    return start_cycles +
           (tiling->splits > 1 ? splitting_cycles(tiling, sizes, cycles, multiprocessors) : cycles);
}

// Each split takes whole chunks, and finishes the sums of as many warps as every other.
static bool is_worth_splitting(const Tiling *tiling, const TileSizes *sizes, int pixel_bytes,
                               int multiprocessors) {
    return (double)sizes->row_tiles * sizes->filter_tiles * tiling->splits <= multiprocessors &&
           sizes->steps >= LEAST_SPLIT_STEPS &&
           tiling->splits * sizes->chunks * sizes->row_bytes >= pixel_bytes &&
           tiling->team_size * WARPGROUP_WARPS % tiling->splits == 0;
}

// Every block must keep to one tile of filters, and its warps join their sums in the stages.
static int moment_slices(const Tiling *tiling, const TileSizes *sizes) {
    int warps = tiling->team_size * tiling->team_count * WARPGROUP_WARPS;
    bool suits = tiling->splits == 1 &&
                 tiling->blocks % (sizes->filter_tiles << tiling->multicasts) == 0 &&
                 warps * tiling->filters * (int)sizeof(float2) <= stage_bytes(tiling, sizes);
    return suits ? tiling->blocks / sizes->filter_tiles : 0;
}

// Long rows, unless too much of the last would be empty.
static WeightLayout layout_for(const Convolution *convolution) {
    int bytes = input_pixel_bytes(convolution);
    if (convolution->input.type == VALUE_INT8 && bytes <= 32)
        return LAYOUT_TILES_OF_16;
    return 8 * round_up(bytes, 128) <= 9 * round_up(bytes, 64) ? LAYOUT_TILES_OF_64
                                                               : LAYOUT_TILES_OF_32;
}

static void offer_tiling(CandidateList *list, const Convolution *convolution, Tiling tiling,
                         int multiprocessors) {
    WeightLayout layout = layout_for(convolution);
    TileSizes sizes = tile_sizes(convolution, &tiling, layout);
    if (tiling.splits > 1 &&
        !is_worth_splitting(&tiling, &sizes, input_pixel_bytes(convolution), multiprocessors))
        return;
    tiling.blocks = (int)fmin((double)sizes.row_tiles * sizes.filter_tiles, multiprocessors);
    tiling.blocks -= tiling.multicasts && tiling.blocks % 2;
    if (tiling.multicasts &&
        (tiling.splits > 1 || tiling.blocks == 0 || tiling.filters < LEAST_MULTICAST_FILTERS ||
         tiles_per_block(&tiling, &sizes) == 1))
        return;
    int tiles = tiles_per_block(&tiling, &sizes), last_bytes = 0;
    static const int budgets[] = {HALF_SHARED_BYTES, MAX_SHARED_BYTES};
    for (int i = tiles > 4; tiling.team_count <= tiles && i < COUNT_OF(budgets); i++) {
        Candidate candidate = {.launch = launch_hopper, .layout = layout, .tiling = tiling};
        if (!share_out_memory(&candidate.tiling, &sizes, budgets[i]) ||
            stage_bytes(&candidate.tiling, &sizes) == last_bytes ||
            (tiling.multicasts && candidate.tiling.resident))
            continue;
        last_bytes = stage_bytes(&candidate.tiling, &sizes);
        candidate.shared_bytes = hopper_shared_bytes(&candidate.tiling, &sizes);
        candidate.moment_slices = moment_slices(&candidate.tiling, &sizes);
        candidate.estimate = estimate(convolution, &candidate.tiling, &sizes, multiprocessors);
        if (can_share_rows(&convolution->window) && !tiling.shares_rows)
            candidate.estimate *= UNSHARED_ROWS_PENALTY;
        if (tiling.multicasts)
            candidate.estimate *= MULTICAST_GAIN;
        add_candidate(list, candidate, "hopper %dx%d, %d %s of %d, %d KiB%s%s", sizes.tile_rows,
                      tiling.filters, tiling.team_count * tiling.splits,
                      tiling.splits > 1 ? "splits" : "teams", tiling.team_size, last_bytes >> 10,
                      tiling.shares_rows ? ", rows" : "",
                      candidate.tiling.resident ? ", resident"
                      : tiling.multicasts       ? ", multicast"
                                                : "");
    }
}

static void offer_teams(CandidateList *list, const Convolution *convolution, Tiling tiling,
                        int multiprocessors) {
    int most = MOST_WARPGROUPS(tiling.rows, tiling.filters, convolution->chained);
    for (tiling.team_size = 1; tiling.team_size <= most; tiling.team_size++) {
        for (tiling.team_count = 1; tiling.team_size * tiling.team_count <= most;
             tiling.team_count++) {
            for (int shares = 0; shares <= can_share_rows(&convolution->window); shares++) {
                tiling.shares_rows = shares;
                for (int multicasts = 0; multicasts < 2; multicasts++) {
                    tiling.multicasts = multicasts;
                    offer_tiling(list, convolution, tiling, multiprocessors);
                }
            }
        }
    }
}

static bool is_power_of_two(int number) {
    return (number & (number - 1)) == 0;
}

// A warpgroup must have all channels of its pixels.
static bool suits_chain(const Convolution *convolution, const Tiling *tiling) {
    const Convolution *chained = convolution->chained;
    return !chained || (tiling->filters == convolution->filters && tiling->splits == 1 &&
                        (tiling->filters == 64 || tiling->filters == 128) &&
                        chained->filters % CHAINED_FILTERS == 0 && chained->filters <= 256 &&
                        has_fast_epilogue(convolution) && has_fast_epilogue(chained));
}

void offer_hopper(CandidateList *list, const Convolution *convolution, const Capabilities *card) {
    const Window *window = &convolution->window;
    if (!suits_tensor_cores(convolution) || window->groups > 1 ||
        max_int(window->stride_x, window->stride_y) > MAX_STRIDE ||
        max_int(window->size, window->padding) * window->dilation > MAX_REACH)
        return;
    Tiling tiling = {0};
    int filters = round_up(convolution->filters, FILTER_GROUP);
    for (tiling.rows = WARPGROUP_ROWS; tiling.rows <= 2 * WARPGROUP_ROWS; tiling.rows *= 2)
        for (tiling.filters = FILTER_GROUP; tiling.filters < 2 * filters;
             tiling.filters += FILTER_GROUP)
            for (tiling.splits = 1; tiling.splits <= MAX_SPLITS; tiling.splits *= 2)
                if (hopper_has_tile(&tiling) && suits_chain(convolution, &tiling) &&
                    (is_power_of_two(tiling.filters) || filters % tiling.filters == 0))
                    offer_teams(list, convolution, tiling, card->multiprocessors);
}
