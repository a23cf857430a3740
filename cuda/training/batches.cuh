// Many small jobs in one launch. They travel as the kernel's parameters, so nothing is uploaded.
#pragma once

#include "kernels/launch.cuh"

template <typename Job>
struct JobBatch {
    static constexpr int CAPACITY = 3900 / (sizeof(Job) + sizeof(unsigned));

    Job jobs[CAPACITY];
    unsigned first_blocks[CAPACITY + 1];
    int count;

    void add(const Job &job, unsigned blocks) {
        jobs[count] = job;
        first_blocks[count + 1] = first_blocks[count] + blocks;
        count++;
    }

    bool is_full() const {
        return count == CAPACITY;
    }

    Grid grid() const {
        return {first_blocks[count], BLOCK_THREADS};
    }

    // The calling block's job, and its number among that job's blocks.
    __device__ const Job &find(unsigned *block) const {
        int low = 0;
        for (int high = count; high - low > 1;) {
            int middle = (low + high) / 2;
            (first_blocks[middle] <= blockIdx.x ? low : high) = middle;
        }
        *block = blockIdx.x - first_blocks[low];
        return jobs[low];
    }
};
