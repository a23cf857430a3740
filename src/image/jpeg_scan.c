#include "image/jpeg_scan.h"

#include <endian.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { LOOKUP_BITS = 11, LOOKUP_SIZE = 1 << LOOKUP_BITS, MAX_CODE_BITS = 16 };
// A block has 64 codes of at most 31 bits, and the end of the data is tested once a block.
enum { PADDING_BYTES = 272, MAX_MCU_BLOCKS = 10, END_OF_IMAGE = 0xd9, FIRST_RESTART = 0xd0 };

// One or more codes with the bits of their values. `bits` is 0 for an invalid code, and in a lookup
// table also for a long one.
typedef struct {
    _Alignas(4) uint8_t bits;
    uint8_t coefficients; // that it passes
    bool ends_block;
} Step;

typedef struct {
    const JHUFF_TBL *codes; // NULL until it is built
    bool is_dc;
    int ends[MAX_CODE_BITS + 1], first_symbols[MAX_CODE_BITS + 1]; // by the length of the code
    Step single[LOOKUP_SIZE];
    Step several[LOOKUP_SIZE]; // of an AC table: all the codes that the index holds
    uint8_t lengths[LOOKUP_SIZE];
} Table;

typedef struct {
    const uint8_t *next;
    uint64_t bits; // from the top
    int count;
} Bits;

static Step step_of(const Table *table, int length, int symbol) {
    enum { SIXTEEN_ZEROS = 0xf0 };
    int size = symbol & 15;
    bool ends_block = !table->is_dc && size == 0 && symbol != SIXTEEN_ZEROS;
    if (table->is_dc ? symbol > 15 : ends_block && symbol != 0)
        return (Step){0};
    return (Step){(uint8_t)(length + size), ends_block ? 0 : (uint8_t)((symbol >> 4) + 1),
                  ends_block};
}

static Step chain_from(const Table *table, int index) {
    Step chain = table->single[index];
    while (chain.bits && !chain.ends_block && chain.bits < LOOKUP_BITS) {
        int rest = index << chain.bits & (LOOKUP_SIZE - 1);
        Step next = table->single[rest];
        if (!next.bits || chain.bits + table->lengths[rest] > LOOKUP_BITS)
            break;
        chain =
            (Step){chain.bits + next.bits, chain.coefficients + next.coefficients, next.ends_block};
    }
    return chain.bits ? chain : (Step){.coefficients = DCTSIZE2};
}

// As libjpeg does, it refuses a code of all ones, and a DC symbol that is no size.
static bool build_table(Table *table, const JHUFF_TBL *codes, bool is_dc) {
    if (table->codes || !codes)
        return codes != NULL;
    table->codes = codes;
    table->is_dc = is_dc;
    for (int length = 1, code = 0, symbol = 0; length <= MAX_CODE_BITS; length++, code *= 2) {
        table->first_symbols[length] = symbol - code;
        table->ends[length] = code + codes->bits[length];
        if (table->ends[length] >= 1 << length || symbol + codes->bits[length] > 256)
            return false;
        for (; code < table->ends[length]; code++, symbol++) {
            Step step = step_of(table, length, codes->huffval[symbol]);
            if (is_dc && !step.bits)
                return false;
            for (int i = 0; length <= LOOKUP_BITS && i < LOOKUP_SIZE >> length; i++) {
                table->single[(code << (LOOKUP_BITS - length)) + i] = step;
                table->lengths[(code << (LOOKUP_BITS - length)) + i] = (uint8_t)length;
            }
        }
    }
    for (int i = 0; !is_dc && i < LOOKUP_SIZE; i++)
        table->several[i] = chain_from(table, i);
    return true;
}

// It leaves 56 bits or more.
static inline void refill(Bits *bits) {
    uint64_t word;
    memcpy(&word, bits->next, sizeof word);
    bits->bits |= be64toh(word) >> bits->count;
    bits->next += (63 - bits->count) >> 3;
    bits->count |= 56;
}

static inline void skip(Bits *bits, Step step) {
    bits->bits <<= step.bits;
    bits->count -= step.bits;
}

static inline Step next_single(const Table *table, uint64_t bits) {
    Step step = table->single[bits >> (64 - LOOKUP_BITS)];
    for (int length = 1; !step.bits && length <= MAX_CODE_BITS; length++) {
        int code = (int)(bits >> (64 - length));
        if (code < table->ends[length])
            return step_of(table, length,
                           table->codes->huffval[table->first_symbols[length] + code]);
    }
    return step;
}

// A block may end at its last coefficient with no code for that, so near there codes go one by one.
static inline bool skip_block(Bits *bits, const Table *dc, const Table *ac) {
    refill(bits);
    Step step = next_single(dc, bits->bits);
    skip(bits, step);
    if (!step.bits)
        return false;
    for (int passed = 1;;) {
        step = ac->several[bits->bits >> (64 - LOOKUP_BITS)];
        refill(bits);
        if (passed + step.coefficients >= DCTSIZE2) {
            step = next_single(ac, bits->bits);
            if (!step.bits || passed + step.coefficients > DCTSIZE2)
                return false;
            step.ends_block |= passed + step.coefficients == DCTSIZE2;
        }
        skip(bits, step);
        passed += step.coefficients;
        if (step.ends_block)
            return true;
    }
}

typedef struct {
    Table tables[2][NUM_HUFF_TBLS];         // DC and AC
    const Table *blocks[MAX_MCU_BLOCKS][2]; // the same, for each block of an MCU
    int block_count;
} Scan;

// Gives the bits that are left over, or a negative number.
static int64_t skip_mcus(const Scan *scan, int64_t count, const uint8_t *bytes, size_t size) {
    Bits bits = {bytes, 0, 0};
    for (int64_t mcu = 0; mcu < count; mcu++)
        for (int i = 0; i < scan->block_count; i++)
            if (bits.next > bytes + size + 8 ||
                !skip_block(&bits, scan->blocks[i][0], scan->blocks[i][1]))
                return -1;
    return 8 * (bytes + size - bits.next) + bits.count;
}

// Copies up to the next marker, without the zero that follows each 0xff. Gives the marker, or 0.
static int unstuff(const uint8_t **from, const uint8_t *end, uint8_t *to, size_t *size) {
    for (*size = 0;;) {
        const uint8_t *mark = memchr(*from, 0xff, (size_t)(end - *from));
        if (!mark || mark + 1 == end)
            return 0;
        memcpy(to + *size, *from, (size_t)(mark + 1 - *from));
        *size += (size_t)(mark - *from) + (mark[1] == 0);
        *from = mark + 2;
        if (mark[1] != 0)
            return mark[1];
    }
}

static bool describe_scan(Scan *scan, const struct jpeg_decompress_struct *header) {
    for (int i = 0; i < header->comps_in_scan; i++) {
        const jpeg_component_info *part = header->cur_comp_info[i];
        int dc = part->dc_tbl_no, ac = part->ac_tbl_no;
        int blocks = header->comps_in_scan == 1 ? 1 : part->h_samp_factor * part->v_samp_factor;
        if (dc >= NUM_HUFF_TBLS || ac >= NUM_HUFF_TBLS ||
            scan->block_count + blocks > MAX_MCU_BLOCKS ||
            !build_table(&scan->tables[0][dc], header->dc_huff_tbl_ptrs[dc], true) ||
            !build_table(&scan->tables[1][ac], header->ac_huff_tbl_ptrs[ac], false))
            return false;
        for (; blocks > 0; blocks--, scan->block_count++) {
            scan->blocks[scan->block_count][0] = &scan->tables[0][dc];
            scan->blocks[scan->block_count][1] = &scan->tables[1][ac];
        }
    }
    return true;
}

static int64_t count_mcus(const struct jpeg_decompress_struct *header) {
    bool is_alone = header->comps_in_scan == 1;
    return (int64_t)divide_up((int)header->image_width,
                              DCTSIZE * (is_alone ? 1 : header->max_h_samp_factor)) *
           divide_up((int)header->image_height,
                     DCTSIZE * (is_alone ? 1 : header->max_v_samp_factor));
}

bool jpeg_scan_is_sound(const struct jpeg_decompress_struct *header, const uint8_t *bytes,
                        size_t size) {
    Error ignored;
    const uint8_t *end = bytes + size;
    uint8_t *data = try_alloc(size + PADDING_BYTES + 16, &ignored);
    Scan *scan = NEW(Scan);
    bool ok = data && describe_scan(scan, header);
    int64_t left = count_mcus(header),
            interval = header->restart_interval ? header->restart_interval : left;
    for (int restart = 0; ok && left > 0; left -= interval, restart = (restart + 1) % 8) {
        bool is_last = left <= interval;
        ok =
            unstuff(&bytes, end, data, &size) == (is_last ? END_OF_IMAGE : FIRST_RESTART + restart);
        memset(data + size, 0, PADDING_BYTES + 16);
        int64_t spare_bits = ok ? skip_mcus(scan, is_last ? left : interval, data, size) : -1;
        ok = spare_bits >= 0 && (spare_bits < 8 || is_last); // some cameras pad the end
    }
    free(scan);
    free(data);
    return ok;
}
