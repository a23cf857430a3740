// A build without Open MPI.
#include "ranks/ranks.h"

bool ranks_join_processes(Ranks *ranks, Error *error) {
    (void)ranks;
    return FAIL(error,
                "%d processes were started, and this nn was built without MPI; install Open MPI "
                "and run make MPI=1",
                launched_processes());
}
