#include "monitor/clock.h"

#include <systemd/sd-id128.h>
#include <time.h>

#include "common/text.h"

// clang-format off
DEFINE_RECORD(moment_record, struct moment,
    FIELD(struct moment, wall, FIELD_COUNT),
    FIELD(struct moment, steady, FIELD_COUNT));
// clang-format on

static int64_t clock_read(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

struct moment moment_now(int64_t booted_at) {
    return (struct moment){.wall = clock_read(CLOCK_REALTIME),
                           .steady = booted_at + clock_read(CLOCK_MONOTONIC)};
}

void boot_id_read(char id[BOOT_ID_SIZE]) {
    sd_id128_t boot;
    id[0] = '\0';
    if (sd_id128_get_boot(&boot) >= 0)
        sd_id128_to_string(boot, id);
}

json_t *time_to_json(int64_t wall) {
    const time_t seconds = wall / SECOND;
    struct tm parts;
    char text[32];
    if (wall < 0 || !gmtime_r(&seconds, &parts) || !strftime(text, sizeof text, "%FT%TZ", &parts))
        return json_null();
    return json_string(text);
}
