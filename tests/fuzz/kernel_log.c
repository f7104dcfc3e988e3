#include "platforms/amd/events.h"
#include "platforms/host/aer.h"
#include "platforms/nvidia/xid.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static kernel_line_parser *const parsers[] = {xid_parse, amdgpu_parse, aer_parse};
    CLEANUP(freep) char *line = fuzz_text(data, size);
    for (size_t i = 0; i < ARRAY_SIZE(parsers); i++) {
        struct logged_event logged = {0};
        if (!parsers[i](line, &logged))
            continue;
        assert(*logged.event.name && logged.event.count == 1);
        assert_clean(logged.device);
        assert_round_trip(&inspected_event_record, &logged.event);
    }
    return 0;
}
