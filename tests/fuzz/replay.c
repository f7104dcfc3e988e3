// Runs a fuzz target on the files named, in a build that has no libFuzzer.
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv) {
    static uint8_t input[64 * 1024];
    for (int i = 1; i < argc; i++) {
        puts(argv[i]);
        FILE *file = fopen(argv[i], "re");
        assert(file);
        const size_t size = fread(input, 1, sizeof input, file);
        fclose(file);
        LLVMFuzzerTestOneInput(input, size);
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
