// Ranks that are processes, through Open MPI. It is loaded only when a launcher has started
// several.
#include <limits.h>
#include <mpi.h>

#include "base/alloc.h"
#include "base/library.h"
#include "ranks/ranks.h"

#define LIBRARY "libmpi.so.40" // from Open MPI 3 on

// clang-format off
#define MPI_FUNCTIONS(X) \
    X(Allgatherv) X(Allreduce) X(Comm_free) X(Comm_rank) X(Comm_size) X(Comm_split_type) \
    X(Finalize) X(Init_thread)
// clang-format on
#define FIELD(name) __typeof__(MPI_##name) *(name);
#define SYMBOL(name) {"MPI_" #name, &mpi.name},

static struct {
    MPI_FUNCTIONS(FIELD)
    // Open MPI's constants are addresses in the library.
    MPI_Comm world;
    MPI_Datatype bytes, floats;
    MPI_Info no_info;
    MPI_Op sum;
} mpi;

static void gather(Ranks *ranks, const void *own, const size_t *sizes, void *all) {
    int *counts = NEW_ARRAY(int, ranks->count), *offsets = NEW_ARRAY(int, ranks->count);
    size_t total = 0;
    for (int i = 0; i < ranks->count; total += sizes[i++]) {
        counts[i] = (int)sizes[i];
        offsets[i] = (int)total;
    }
    if (total > INT_MAX)
        fatal("the ranks have over 2 GiB of results to merge; validate on fewer pictures");
    mpi.Allgatherv(own, counts[ranks->index], mpi.bytes, all, counts, offsets, mpi.bytes,
                   mpi.world);
    free(counts);
    free(offsets);
}

static void sum(Ranks *ranks, float *values, size_t count) {
    (void)ranks;
    mpi.Allreduce(MPI_IN_PLACE, values, (int)count, mpi.floats, mpi.sum, mpi.world);
}

static void leave(Ranks *ranks) {
    (void)ranks;
    mpi.Finalize();
}

static bool load_mpi(Error *error) {
    static const Symbol symbols[] = {
        {"ompi_mpi_comm_world", &mpi.world}, {"ompi_mpi_byte", &mpi.bytes},
        {"ompi_mpi_float", &mpi.floats},     {"ompi_mpi_info_null", &mpi.no_info},
        {"ompi_mpi_op_sum", &mpi.sum},       MPI_FUNCTIONS(SYMBOL)};
    if (load_library_with_plugins(LIBRARY, symbols, COUNT_OF(symbols), error))
        return true;
    error_prepend(error, "training on several processes needs Open MPI: ");
    return false;
}

static void find_neighbours(Ranks *ranks) {
    MPI_Comm machine;
    mpi.Comm_split_type(mpi.world, MPI_COMM_TYPE_SHARED, ranks->index, mpi.no_info, &machine);
    mpi.Comm_rank(machine, &ranks->local_index);
    mpi.Comm_size(machine, &ranks->local_count);
    mpi.Comm_free(&machine);
}

bool ranks_join_processes(Ranks *ranks, Error *error) {
    static const Transport transport = {gather, sum, leave};
    if (!load_mpi(error))
        return false;
    // Open MPI then aborts, unless it was built for Slurm's old PMI, and advises rebuilding it.
    if (!getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMIX_RANK") && !getenv("PMI_SIZE"))
        warning("srun has started these tasks without MPI; if they cannot connect, use srun "
                "--mpi=pmix, or srun -n 1 to train alone");
    int provided;
    mpi.Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    ranks->transport = &transport;
    mpi.Comm_rank(mpi.world, &ranks->index);
    mpi.Comm_size(mpi.world, &ranks->count);
    if (ranks->count != launched_processes())
        return FAIL(error,
                    "%d processes were started, and Open MPI connects only %d; use Open MPI's own "
                    "mpirun, or srun --mpi=pmix",
                    launched_processes(), ranks->count);
    find_neighbours(ranks);
    return true;
}
