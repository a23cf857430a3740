// Hopper's mbarriers, TMA and wgmma. Shared memory is addressed by offset.
#pragma once

#include <cuda.h>

#include "convolution/mma_instructions.cuh"
#include "core/values.h"

__device__ inline bool is_elected_lane() {
    unsigned elected;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}"
                 : "=r"(elected));
    return elected;
}

struct Barrier {
    uint32_t address;

    __device__ void initialize(unsigned arrivals) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                     : "memory");
    }

    __device__ void arrive() const {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
    }

    // On the barrier at this place in a block of the cluster.
    __device__ void arrive_in(unsigned block) const {
        asm volatile("{.reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; "
                     "mbarrier.arrive.shared::cluster.b64 _, [there];}" ::"r"(address),
                     "r"(block)
                     : "memory");
    }

    __device__ void arrive_expecting(unsigned bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address),
                     "r"(bytes)
                     : "memory");
    }

    // Until the phase of that parity is complete. A new barrier has completed one of parity 1.
    __device__ void wait(unsigned parity) const {
        asm volatile("{.reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, "
                     "[%0], %1; @!done bra again;}" ::"r"(address),
                     "r"(parity)
                     : "memory");
    }

    // For the first phase, and what other blocks sent in it.
    __device__ void wait_for_cluster() const {
        asm volatile(
            "{.reg .pred done; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 "
            "done, [%0], 0; @!done bra again;}" ::"r"(address)
            : "memory");
    }
};

__device__ inline void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    __syncthreads();
}

// The other blocks of a cluster may use the barriers too after this.
__device__ inline void meet_cluster() {
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

// Both addresses are this block's, and stand for the same places in another block of the cluster.
__device__ inline void send_to_block(unsigned block, uint32_t to, uint4 bits, Barrier done) {
    asm volatile("{.reg .b32 to, done; mapa.shared::cluster.u32 to, %1, %0; "
                 "mapa.shared::cluster.u32 done, %2, %0; "
                 "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [to], {%3, %4, "
                 "%5, %6}, [done];}" ::"r"(block),
                 "r"(to), "r"(done.address), "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w)
                 : "memory");
}

__device__ inline void copy_bytes(uint32_t to, const void *from, unsigned bytes, Barrier done) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(to),
        "l"(from), "r"(bytes), "r"(done.address)
        : "memory");
}

// To the same place in both blocks of a cluster.
__device__ inline void multicast_bytes(uint32_t to, const void *from, unsigned bytes,
                                       Barrier done) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::"
                 "cluster [%0], [%1], %2, [%3], %4;" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(done.address), "h"((uint16_t)3)
                 : "memory");
}

// Copies the map's run of pixels that starts at (x, y) of a picture, each moved by `offset`.
__device__ inline void copy_pixels(uint32_t to, const CUtensorMap *map, int channel, int3 start,
                                   ushort2 offset, Barrier done) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::"
                 "bytes [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(to),
                 "l"(map), "r"(channel), "r"(start.x), "r"(start.y), "r"(start.z),
                 "r"(done.address), "h"(offset.x), "h"(offset.y)
                 : "memory");
}

__device__ inline void prefetch_map(const CUtensorMap *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

__device__ inline void prefetch_bytes(const void *from, unsigned bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
}

__device__ inline void prefetch_line(const void *from) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(from));
}

// Each kernel starts with none of its parameters in the constant cache. The prefetch of any valid
// address only keeps the reads from being optimised away.
template <typename Parameters>
__device__ __forceinline__ void prefetch_parameters(const Parameters &parameters,
                                                    const void *valid) {
    constexpr int WORDS = sizeof(Parameters) / sizeof(int), LINE_WORDS = 16;
    int mixed = 0;
#pragma unroll
    for (int word = 0; word < WORDS + LINE_WORDS - 1; word += LINE_WORDS)
        mixed ^= ((const int *)&parameters)[min(word, WORDS - 1)];
    if (mixed == INT_MIN)
        prefetch_line(valid);
}

// An operand in shared memory, as the tensor cores take it.
struct Matrix {
    uint32_t low, high;

    __device__ Matrix operator+(unsigned bytes) const {
        return {low + bytes / 16, high};
    }
};

// In a cluster the bits above these name the block.
constexpr uint32_t OFFSET_BITS = 0x3ffff;

// Rows of 32, 64 or 128 bytes. The swizzle is a function of addresses, so a matrix may start at any
// row.
__device__ inline Matrix swizzled_matrix(uint32_t address, unsigned row_bytes) {
    return {(address & OFFSET_BITS) / 16, 8 * row_bytes / 16 | (row_bytes == 128  ? 1U
                                                                : row_bytes == 64 ? 2U
                                                                                  : 3U)
                                                                   << 30};
}

// Packed blocks of eight rows by 16 bytes, with the distances to the next channels and rows.
__device__ inline Matrix blocked_matrix(uint32_t address, unsigned channel_bytes,
                                        unsigned row_bytes) {
    return {(address & OFFSET_BITS) / 16 | channel_bytes / 16 << 16, row_bytes / 16};
}

// Lets the tensor cores see this thread's stores to shared memory, after the next barrier.
__device__ inline void publish_stores() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void begin_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void commit_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING>
__device__ inline void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving uses of the sums across the asynchronous wgmma.
template <int COUNT>
__device__ __forceinline__ void pin(float (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+f"(sums[i])::"memory");
}

template <int COUNT>
__device__ __forceinline__ void pin(int (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+r"(sums[i])::"memory");
}

// clang-format off
#define NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_32 NAMES_16 \
    ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_48 NAMES_32 \
    ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_64 NAMES_48 \
    ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define NAMES_80 NAMES_64 \
    ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define NAMES_128 NAMES_80 \
    ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95" \
    ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111" \
    ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define SUMS_4(c, i) c(sums[i]), c(sums[i + 1]), c(sums[i + 2]), c(sums[i + 3])
#define SUMS_16(c, i) SUMS_4(c, i), SUMS_4(c, i + 4), SUMS_4(c, i + 8), SUMS_4(c, i + 12)
#define SUMS_32(c, i) SUMS_16(c, i), SUMS_16(c, i + 16)
#define SUMS_48(c, i) SUMS_32(c, i), SUMS_16(c, i + 32)
#define SUMS_64(c, i) SUMS_32(c, i), SUMS_32(c, i + 32)
#define SUMS_80(c, i) SUMS_64(c, i), SUMS_16(c, i + 64)
#define SUMS_128(c, i) SUMS_64(c, i), SUMS_64(c, i + 64)
#define WGMMA(shape, options, constraint, count, next) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" shape \
                 " {" NAMES_##count "}, %" #count ", %" #next ", " options ";" \
                 : SUMS_##count(constraint, 0) : "l"(pixels), "l"(filters))
#define WGMMA_IF(n, count, next) \
    if constexpr (COUNT == count && TYPE == VALUE_FP16) \
        WGMMA(#n "k16.f32.f16.f16", "1, 1, 1, 0, 0", "+f", count, next); \
    if constexpr (COUNT == count && TYPE == VALUE_BF16) \
        WGMMA(#n "k16.f32.bf16.bf16", "1, 1, 1, 0, 0", "+f", count, next); \
    if constexpr (COUNT == count && TYPE == VALUE_INT8) \
        WGMMA(#n "k32.s32.u8.s8", "1", "+r", count, next)
// clang-format on

// sums += 64 pixels times 2 * COUNT filters, over 32 bytes of channels.
template <ValueType TYPE, typename Value, int COUNT>
__device__ __forceinline__ void start_product(Value (&sums)[COUNT], Matrix left, Matrix right) {
    uint64_t pixels = (uint64_t)left.high << 32 | left.low,
             filters = (uint64_t)right.high << 32 | right.low;
    WGMMA_IF(32, 16, 17);
    WGMMA_IF(64, 32, 33);
    WGMMA_IF(96, 48, 49);
    WGMMA_IF(128, 64, 65);
    WGMMA_IF(160, 80, 81);
    WGMMA_IF(256, 128, 129);
}

// The same for 64 filters in fp16, with the pixels in registers as mma.sync takes them.
__device__ __forceinline__ void start_product(float (&sums)[32], uint2 upper, uint2 lower,
                                              Matrix right) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {" NAMES_32
                 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 0;"
                 : SUMS_32("+f", 0)
                 : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y),
                   "l"((uint64_t)right.high << 32 | right.low));
}
