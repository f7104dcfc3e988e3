#include "cli/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "common/text.h"

static struct phrase phrase(const char *format, ...) PRINTF_LIKE(1, 2);
static struct phrase phrase(const char *format, ...) {
    struct phrase made;
    va_list values;
    va_start(values, format);
    text_vformat(made.text, sizeof made.text, format, values);
    va_end(values);
    return made;
}

struct phrase phrase_count(int64_t count) {
    if (count < 0)
        return phrase("-");
    if (count < 1000)
        return phrase("%" PRId64, count);
    return phrase("%s,%03" PRId64, phrase_count(count / 1000).text, count % 1000);
}

struct phrase phrase_plural(size_t count, const char *thing) {
    return phrase("%zu %s%s", count, thing, count == 1 ? "" : "s");
}

struct phrase phrase_seconds(double seconds) {
    if (isnan(seconds))
        return phrase("-");
    return seconds < 0.1 ? phrase("%.2f ms", seconds * 1000) : phrase("%.2f s", seconds);
}

struct phrase phrase_time(const char *rfc3339) {
    struct tm parts = {0};
    struct phrase made = {"-"};
    if (strptime(rfc3339, "%Y-%m-%dT%H:%M:%S", &parts))
        strftime(made.text, sizeof made.text, "%Y-%m-%d %H:%M:%S", &parts);
    return made;
}

struct phrase phrase_age(const char *rfc3339) {
    enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    struct tm parts = {0};
    if (!strptime(rfc3339, "%Y-%m-%dT%H:%M:%S", &parts))
        return phrase("never");

    const long age = time(NULL) - timegm(&parts);
    if (age < 2)
        return phrase("just now");
    if (age < 2 * MINUTE)
        return phrase("%ld s ago", age);
    if (age < 2 * HOUR)
        return phrase("%ld min ago", age / MINUTE);
    return age < 2 * DAY ? phrase("%ld h ago", age / HOUR) : phrase("%ld d ago", age / DAY);
}
