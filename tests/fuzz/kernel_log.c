#include "platforms/host/kernel_log.h"
#include "platforms/amd/telemetry.h"
#include "platforms/nvidia/xid.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static kernel_line_parser *const parsers[] = {xid_parse, amdgpu_parse_event};
    CLEANUP(freep) char *line = fuzz_text(data, size);
    for (size_t i = 0; i < ARRAY_SIZE(parsers); i++) {
        char card[GPU_ID_SIZE] = "";
        struct driver_event event = {0};
        if (!parsers[i](line, card, &event))
            continue;
        assert(*event.name && event.count == 1);
        assert_clean(card);
        assert_round_trip(&driver_event_record, &event);
    }
    return 0;
}
