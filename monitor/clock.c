#include "monitor/clock.h"

#include <errno.h>
#include <string.h>
#include <systemd/sd-id128.h>
#include <time.h>

#include "common/text.h"

static int64_t clock_read(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

struct moment moment_now(int64_t booted_at) {
    return (struct moment){.wall = clock_read(CLOCK_REALTIME),
                           .steady = booted_at + clock_read(CLOCK_MONOTONIC)};
}

int64_t downtime_between(int64_t stopped, int64_t started) {
    return started > stopped && started - stopped <= DAY ? started - stopped : 0;
}

int64_t moment_label(struct moment then, struct moment now) {
    const int64_t by_its_age = now.wall - (now.steady - then.steady);
    const bool has_stepped = by_its_age < then.wall - SECOND || by_its_age - SECOND > then.wall;
    return then.wall != UNKNOWN && has_stepped ? by_its_age : then.wall;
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

int64_t rfc3339_parse(const char *text) {
    struct tm time = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest)
        rest = strptime(rest, "%z", &time);
    if (!rest || *rest)
        return -EINVAL;
    const int64_t offset = time.tm_gmtoff;
    const int64_t seconds = timegm(&time) - offset;
    return seconds < 0 ? 0 : seconds * SECOND;
}
