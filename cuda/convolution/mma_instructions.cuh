// cp.async and ldmatrix. Shared memory is addressed by offset.
#pragma once

#include <stdint.h>
#include <string.h>

template <typename Value>
__device__ inline Value &shared_at(uint32_t address) {
    return *(Value *)__cvta_shared_to_generic(address);
}

// For split-K: four sums, of either type, travel as one vector.
template <typename Value>
__device__ __forceinline__ uint4 bits_of(const Value *sums) {
    Value own[] = {sums[0], sums[1], sums[2], sums[3]};
    uint4 bits;
    memcpy(&bits, own, sizeof bits);
    return bits;
}

template <typename Value>
__device__ __forceinline__ void add_vector(Value *sums, uint32_t address) {
    uint4 bits = shared_at<uint4>(address);
    Value terms[4];
    memcpy(terms, &bits, sizeof bits);
    sums[0] += terms[0], sums[1] += terms[1], sums[2] += terms[2], sums[3] += terms[3];
}

// Copies 16 bytes. Before sm_80 the copy is synchronous.
__device__ __forceinline__ void copy_piece(uint32_t to, const uint4 *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
#else
    shared_at<uint4>(to) = __ldg(from);
#endif
}

// Stores zeros for a piece that does not exist.
__device__ __forceinline__ void copy_piece(uint32_t to, const uint4 *from, bool exists) {
#if __CUDA_ARCH__ >= 800
    asm volatile("{.reg .pred missing; setp.eq.u32 missing, %2, 0; "
                 "cp.async.cg.shared.global [%0], [%1], 16, missing;}" ::"r"(to),
                 "l"(from), "r"((unsigned)exists));
#else
    shared_at<uint4>(to) = exists ? __ldg(from) : uint4{};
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
