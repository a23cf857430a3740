#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

static bool load(const char *file, int scope, const Symbol *symbols, int count, Error *error) {
    void *library = dlopen(file, RTLD_LAZY | scope);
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

bool load_library(const char *file, const Symbol *symbols, int count, Error *error) {
    return load(file, RTLD_LOCAL, symbols, count, error);
}

bool load_library_with_plugins(const char *file, const Symbol *symbols, int count, Error *error) {
    return load(file, RTLD_GLOBAL, symbols, count, error);
}
