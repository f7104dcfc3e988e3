#include "monitor/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "common/text.h"
#include "monitor/clock.h"

static struct phrase phrase(const char *format, ...) PRINTF_LIKE(1, 2);
static struct phrase phrase(const char *format, ...) {
    struct phrase made;
    TEXT_FORMAT_VARARGS(made.text, sizeof made.text, format);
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

struct phrase phrase_clock(double seconds) {
    const long whole = lround(fmin(fmax(seconds, 0), 1e9));
    return whole < 3600 ? phrase("%ld:%02ld", whole / 60, whole % 60)
                        : phrase("%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
}

struct phrase phrase_amount(double amount, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    if (!isfinite(amount))
        return phrase("-");
    size_t power = 0;
    for (; fabs(amount) >= 999.5 && power + 1 < ARRAY_SIZE(prefixes); power++)
        amount /= 1000;
    return phrase("%.*f%s%s%s", power > 0 ? 1 + (amount < 9.995) - (amount >= 99.95) : 0, amount,
                  power > 0 || *unit ? " " : "", prefixes[power], unit);
}

struct phrase phrase_time(const char *rfc3339) {
    struct tm parts = {0};
    struct phrase made = {"-"};
    if (strptime(rfc3339, "%Y-%m-%dT%H:%M:%S", &parts))
        strftime(made.text, sizeof made.text, "%Y-%m-%d %H:%M:%S", &parts);
    return made;
}

struct phrase phrase_span(int64_t duration) {
    if (duration < SECOND)
        return phrase("under 1 s");
    if (duration < 2 * MINUTE)
        return phrase("%" PRId64 " s", duration / SECOND);
    if (duration < 2 * HOUR)
        return phrase("%" PRId64 " min", duration / MINUTE);
    return duration < 2 * DAY ? phrase("%" PRId64 " h", duration / HOUR)
                              : phrase("%" PRId64 " d", duration / DAY);
}

struct phrase phrase_duration(double seconds) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (fmod(seconds, units[i].seconds) == 0)
            return phrase("%.0f%s", seconds / units[i].seconds, units[i].name);
    return phrase("%.0fms", ceil(round(seconds * 1e6) / 1e3));
}

struct phrase phrase_age(const char *rfc3339) {
    const int64_t then = rfc3339_parse(rfc3339), age = moment_now(0).wall - then;
    if (then < 0)
        return phrase("never");
    return age < 2 * SECOND ? phrase("just now") : phrase("%s ago", phrase_span(age).text);
}

struct phrase phrase_local_time(const char *rfc3339, const char *format) {
    const int64_t at = rfc3339_parse(rfc3339);
    struct tm parts;
    struct phrase made = {"-"};
    if (at >= 0 && localtime_r(&(time_t){at / SECOND}, &parts))
        strftime(made.text, sizeof made.text, format, &parts);
    return made;
}
