// cp.async and ldmatrix. Shared memory is addressed by offset.
#pragma once

#include <stdint.h>

template <typename Value>
__device__ inline Value &shared_at(uint32_t address) {
    return *(Value *)__cvta_shared_to_generic(address);
}

// The bits of a pair of 16-bit channels that exist, when `remaining` channels start with that pair.
__device__ inline uint32_t pair_mask(int remaining) {
    return remaining > 1 ? ~0U : remaining == 1 ? 0xffffU : 0;
}

// Copies the first `bytes` of a 16-byte piece, and fills the rest with zeros. Before sm_80 the copy
// is synchronous.
__device__ __forceinline__ void copy_piece(uint32_t to, const void *from, int bytes = 16) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(bytes));
#else
    uint4 bits = bytes > 0 ? __ldg((const uint4 *)from) : uint4{};
    int halves = bytes / 2;
    shared_at<uint4>(to) = {bits.x & pair_mask(halves), bits.y & pair_mask(halves - 2),
                            bits.z & pair_mask(halves - 4), bits.w & pair_mask(halves - 6)};
#endif
}

__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Until no more than `pending` of this thread's groups of copies are in flight. It is 0 to 2.
__device__ __forceinline__ void await_copies(int pending) {
#if __CUDA_ARCH__ >= 800
    if (pending == 2)
        asm volatile("cp.async.wait_group 2;" ::: "memory");
    else if (pending == 1)
        asm volatile("cp.async.wait_group 1;" ::: "memory");
    else
        asm volatile("cp.async.wait_group 0;" ::: "memory");
#endif
}

// Four matrices of eight 16-byte rows. Lane 8i + j gives the address of row j of matrix i.
__device__ __forceinline__ uint4 load_matrices(uint32_t row) {
    uint4 bits = {};
#if __CUDA_ARCH__ >= 750
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "r"(row)
                 : "memory");
#endif
    return bits;
}
