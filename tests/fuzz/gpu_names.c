#include "monitor/settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(freep) char *text = fuzz_text(data, size);
    struct gpu_names names = {0};
    char error[SETTINGS_ERROR_SIZE] = "";
    assert_explained(gpu_names_parse(text, &names, error), error);

    // The command line sends the daemon what it parsed, and the daemon parses that again.
    const struct gpu_identity nameless = {.index = UNKNOWN};
    struct gpu_names again = {0};
    for (int32_t i = 0; i < names.count; i++) {
        const int result = gpu_names_parse(names.names[i], &again, error);
        assert(result == 0 && again.count == i + 1 && strcmp(again.names[i], names.names[i]) == 0);
        assert(!gpu_name_matches(names.names[i], &nameless));
        assert_clean(names.names[i]);
    }
    return 0;
}
