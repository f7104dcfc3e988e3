#include "history/window.h"

#include <string.h>

#include "history/calendar.h"
#include "monitor/settings/duration.h"

// A bare number this large is a Unix time after 2001 rather than a duration of 31 years.
enum { FIRST_UNIX_TIME = 1000000000, MAX_DIGITS = 12, MAX_TEXT_LENGTH = 63 };

struct bound {
    int64_t at;
    bool is_calendar_time; // true for a date or a time of day, false for an age or a Unix time
};

// Parses a time such as "1798196400", "@1798196400.25", "90min", "-2h", "2 h ago" or "now". Returns
// a negative number for anything else.
static int64_t parse_unix_time_or_age(char *text, int64_t now) {
    const char *number = text + (*text == '@');
    const size_t digits = strspn(number, DIGITS);
    const char *fraction = number + digits + (*text == '@' && number[digits] == '.');
    if (digits > 0 && digits <= MAX_DIGITS && !fraction[strspn(fraction, DIGITS)]) {
        char microseconds[7];
        TEXT_FORMAT(microseconds, "%s000000", fraction);
        const int64_t seconds = strtoll(number, NULL, 10);
        if (*text == '@' || seconds == 0 || seconds >= FIRST_UNIX_TIME)
            return seconds * SECOND + strtoll(microseconds, NULL, 10);
    }
    char *ago = strcasestr(text, " ago");
    if (ago && strcasecmp(ago, " ago") == 0)
        *ago = '\0';
    const int64_t age = strcasecmp(text, "now") == 0 ? 0 : duration_parse(text + (*text == '-'));
    return age < 0 ? age : max64(now - age, 0);
}

// Gives a date without a year the latest year in which it has passed. For the end of a range
// (`start` is set), takes the next year instead if that is within six months and the date is still
// to come this year or would be before `start`.
static void choose_year(struct calendar_time *parsed, const struct bound *start, int64_t now) {
    const bool is_to_come = calendar_to_unix(parsed, 0) > now + DAY;
    parsed->parts.tm_year -= is_to_come;
    struct calendar_time next = *parsed;
    next.parts.tm_year++;
    if (start && (is_to_come || calendar_to_unix(parsed, 1) <= start->at) &&
        calendar_to_unix(&next, 0) < now + 183 * DAY)
        *parsed = next;
}

// Parses the start of a time range if `start` is NULL, and otherwise its end. Returns an error's
// text, or NULL.
static const char *parse_bound(const char *typed, const struct bound *start, int64_t now,
                               struct bound *end) {
    char text[MAX_TEXT_LENGTH + 1], age[MAX_TEXT_LENGTH + 1];
    TEXT_SET(text, typed + strspn(typed, BLANKS));
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = '\0';
    TEXT_SET(age, text);
    *end = (struct bound){.at = parse_unix_time_or_age(age, now)};
    if (end->at >= 0 && strlen(typed) <= MAX_TEXT_LENGTH)
        return NULL;

    struct tm today;
    struct calendar_time parsed;
    localtime_r(&(time_t){now / SECOND}, &today);
    if (strlen(typed) > MAX_TEXT_LENGTH || !calendar_parse(text, &today, &parsed))
        return "is not a time; write it like 90min, 02:00, yesterday 22:00 or "
               "2026-12-25T10:00+01:00";
    if (calendar_looks_like_range(text))
        return "may be a range or have a zone; give the end as until, or put a space before the "
               "zone";
    const int64_t after =
        start && start->is_calendar_time && !parsed.has_date ? start->at : UNKNOWN;
    if (after != UNKNOWN && localtime_r(&(time_t){after / SECOND}, &today))
        calendar_parse(text, &today, &parsed);
    if (parsed.lacks_year && !parsed.has_year)
        choose_year(&parsed, start, now);
    int days = calendar_choose_day(&parsed, after, now);
    if (!calendar_date_exists(&parsed, days))
        return "is not a date in the calendar";
    days += start && !parsed.has_clock;
    if (!calendar_is_unambiguous(&parsed, days))
        return "comes twice or never, since the clocks change then; add a zone, such as +01:00";

    // The end of a range includes the whole of the second, or of the day, that it names.
    const int64_t rest = !start ? 0 : parsed.has_clock ? SECOND - 1 : -1;
    *end =
        (struct bound){max64(calendar_to_unix(&parsed, days) + rest, 0), .is_calendar_time = true};
    return NULL;
}

int window_parse(const char *since, const char *until, int64_t now, struct window *window,
                 char error[MESSAGE_SIZE]) {
    struct bound start = {0}, end = {.at = NEVER};
    tzset();
    const char *bad_start = *since ? parse_bound(since, NULL, now, &start) : NULL;
    const char *bad_end = *until && !bad_start ? parse_bound(until, &start, now, &end) : NULL;
    *window = (struct window){start.at, end.at};
    if (bad_start || bad_end)
        text_format(error, MESSAGE_SIZE, "%s: \"%.64s\" %s", bad_start ? "since" : "until",
                    bad_start ? since : until, bad_start ?: bad_end);
    else if (end.at < start.at)
        text_format(error, MESSAGE_SIZE, "until: \"%s\" is before the start, \"%s\"", until, since);
    else
        return 0;
    return -EINVAL;
}
