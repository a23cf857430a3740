#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool load_library(const char *file, const Symbol *symbols, int count, Error *error) {
    void *library = dlopen(file, RTLD_LAZY);
    if (!library)
        return FAIL(error, "%s; install it, or add its folder to LD_LIBRARY_PATH", dlerror());
    for (int i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return FAIL(error, "%s has no %s; install a newer version", file, symbols[i].name);
        memcpy(symbols[i].slot, &address, sizeof address);
    }
    return true;
}
