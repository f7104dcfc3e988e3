#include "http/parse.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (int command = 0; command < control_command_names.count; command++) {
        struct control control;
        char error[MESSAGE_SIZE] = "";
        const int result = control_parse(command, (const char *)data, size, &control, error);
        assert_explained(result, error);
        if (result < 0)
            continue;
        assert(control.duration == UNKNOWN || control.duration > 0);
        assert(*control.owner || (command != CONTROL_HOLD && command != CONTROL_RELEASE));
        // Nothing but "all" may come to mean that every GPU is cleared.
        json_auto_t *body = json_loadb((const char *)data, size, 0, NULL);
        assert(command != CONTROL_CLEAR || control.gpus.count > 0 ||
               json_is_true(json_object_get(body, "all")));
        assert_clean(control.owner);
        assert_clean(control.reason);
    }
    return 0;
}
