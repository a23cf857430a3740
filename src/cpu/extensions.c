#include "cpu/extensions.h"

#ifdef ASSEMBLES_AMX
#include <cpuid.h>

// Bits of CPUID's leaf 7.
enum { ECX_AVX512_VNNI = 11, EDX_AMX_BF16 = 22, EDX_AMX_TILE = 24, EDX_AMX_INT8 = 25 };
enum { EAX_AVX_VNNI = 4, EAX_AVX512_BF16 = 5 }; // of its second subleaf

typedef struct {
    unsigned eax, ebx, ecx, edx;
} Registers;

static Registers extended_features(unsigned subleaf) {
    Registers found = {0};
    __get_cpuid_count(7, subleaf, &found.eax, &found.ebx, &found.ecx, &found.edx);
    return found;
}

Extensions extensions_of_avx2(void) {
    return (Extensions){.has_vnni = extended_features(1).eax >> EAX_AVX_VNNI & 1};
}

Extensions extensions_of_avx512(void) {
    const unsigned amx = 1U << EDX_AMX_BF16 | 1U << EDX_AMX_TILE | 1U << EDX_AMX_INT8;
    Registers first = extended_features(0);
    return (Extensions){.has_vnni = first.ecx >> ECX_AVX512_VNNI & 1,
                        .has_bf16 = extended_features(1).eax >> EAX_AVX512_BF16 & 1,
                        .has_amx = (first.edx & amx) == amx};
}
#else
Extensions extensions_of_avx2(void) {
    return (Extensions){0};
}

Extensions extensions_of_avx512(void) {
    return (Extensions){0};
}
#endif
