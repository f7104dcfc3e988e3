#include "common/protocol.h"
#include "tests/fuzz/fuzz.h"

static void parse_request(const struct record *record, const char *text) {
    CLEANUP(freep) void *request = malloc(record->size);
    if (request_parse(record, text, request) == 0)
        assert_round_trip(record, request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct record *const records[MESSAGE_END + 1] = {
        [MESSAGE_DRIVER] = &driver_info_record,
        [MESSAGE_GPU] = &gpu_inspection_record,
        [MESSAGE_PROBE] = &probe_report_record,
        [MESSAGE_MEASUREMENTS] = &measurements_record,
    };
    struct message message;
    if (message_parse((const char *)data, size, &message) == 0) {
        if (records[message.type])
            assert_round_trip(records[message.type], &message.driver);
        if (message.type == MESSAGE_STEP)
            assert(message.step.probe < PROBE_COUNT);
        if (message.type == MESSAGE_END)
            assert_clean(message.end.message);
    }

    CLEANUP(freep) char *text = fuzz_text(data, size);
    parse_request(&inspect_request_record, text);
    parse_request(&probe_request_record, text);
    return 0;
}
