#include <errno.h>
#include <inttypes.h>

#include "monitor/settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(freep) char *text = fuzz_text(data, size);
    const int64_t duration = duration_parse(text);
    if (duration < 0) {
        assert(duration == -EINVAL || duration == -ERANGE);
        return 0;
    }
    char again[32];
    TEXT_FORMAT(again, "%" PRId64 ".%06" PRId64, duration / 1000000, duration % 1000000);
    assert(duration_parse(again) == duration);
    return 0;
}
