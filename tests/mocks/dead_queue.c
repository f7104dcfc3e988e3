// Linked into the simulator's worker with --wrap. Once the first probe has been reported, every
// call of the function that MOCK_DEAD_CALL names gives an error that otherwise means a bad
// argument.

#include <stdlib.h>
#include <string.h>

#include "common/protocol.h"
#include "platforms/sim/runtime.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
void __real_message_send(enum message_type type, const void *body);
hipError_t __real_hipEventQuery(hipEvent_t event);
hipError_t __real_hipEventRecord(hipEvent_t event, hipStream_t stream);

static bool has_reported;

static bool is_dead(const char *call) {
    return has_reported && strcmp(getenv("MOCK_DEAD_CALL") ?: "", call) == 0;
}

void __wrap_message_send(enum message_type type, const void *body) {
    has_reported |= type == MESSAGE_PROBE;
    __real_message_send(type, body);
}

hipError_t __wrap_hipEventQuery(hipEvent_t event) {
    return is_dead("hipEventQuery") ? hipErrorInvalidValue : __real_hipEventQuery(event);
}

hipError_t __wrap_hipEventRecord(hipEvent_t event, hipStream_t stream) {
    return is_dead("hipEventRecord") ? hipErrorInvalidValue : __real_hipEventRecord(event, stream);
}
// NOLINTEND(bugprone-reserved-identifier)
