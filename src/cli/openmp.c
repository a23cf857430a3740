// OpenMP's threads wait for each other by spinning for milliseconds, which makes training on a busy
// machine up to ten times slower. Only an environment variable changes that, and libgomp reads it
// in its constructor. build.mk links libgomp statically, so that this constructor runs before it.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// The C library gives a constructor the arguments of main.
__attribute__((constructor(101))) static void shorten_spinning(int argc, char **argv) {
    bool trains = false;
    for (int i = 1; i < argc && i <= 2; i++) // nn train, or Darknet's nn detector train
        trains |= strcmp(argv[i], "train") == 0;
    if (trains && !getenv("OMP_WAIT_POLICY"))
        setenv("GOMP_SPINCOUNT", "1000", false);
}
