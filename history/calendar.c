#include "history/calendar.h"

#include <string.h>

#include "monitor/clock.h"
#include "monitor/settings/words.h"

// Each consume function moves `text` past what it matched. If it returns false, nothing changed.
static bool consume(const char **text, const char *format, struct tm *parts) {
    struct tm found = *parts;
    const char *rest = strptime(*text, format, &found);
    if (!rest)
        return false;
    *parts = found;
    *text = rest;
    return true;
}

static bool consume_word(const char **text, const char *word) {
    const bool found = *word && strncasecmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

// "12/24" is not accepted, since countries differ on whether the day or the month comes first.
static bool consume_date(const char **text, struct calendar_time *parsed) {
    struct tm *parts = &parsed->parts;
    if (consume_word(text, "yesterday"))
        parsed->days_back++;
    else if (consume(text, "%b %d", parts) || consume(text, "%d %b", parts))
        parsed->lacks_year = true;
    else if (strspn(*text, DIGITS) == 4 &&
             (consume(text, "%Y-%m-%d", parts) || consume(text, "%Y/%m/%d", parts)))
        parsed->is_iso = strspn(*text, "Tt") == 1 && consume_word(text, "T");
    else
        return consume_word(text, "today");
    return true;
}

static bool consume_year(const char **text, struct calendar_time *parsed) {
    return parsed->lacks_year && strspn(*text, DIGITS) == 4 && consume(text, "%Y", &parsed->parts);
}

static bool consume_weekday(const char **text, struct calendar_time *parsed) {
    struct tm parts = {0};
    if (!consume(text, "%a", &parts))
        return false;
    parsed->weekday = parts.tm_wday;
    return true;
}

static bool consume_clock(const char **text, struct calendar_time *parsed) {
    struct tm *parts = &parsed->parts;
    if (consume_word(text, "24:00:00") || consume_word(text, "24:00"))
        parsed->days_back--;
    else if (consume_word(text, "noon"))
        parts->tm_hour = 12;
    else if ((parsed->has_seconds = consume(text, "%I:%M:%S %p", parts)) ||
             consume(text, "%I:%M %p", parts) || consume(text, "%I %p", parts))
        return true;
    else if (!(parsed->has_seconds = consume(text, "%H:%M:%S", parts)))
        return consume(text, "%H:%M", parts) || consume_word(text, "midnight");
    else if (strspn(*text, ".,") == 1)
        *text += 1 + strspn(*text + 1, DIGITS);
    return true;
}

// Reads a UTC offset such as "+01:00". After an ISO 8601 time the sign may be missing, because a
// plus sign in a URL is decoded as a space.
static bool consume_offset(const char **text, struct calendar_time *parsed) {
    const char *rest = *text;
    const int sign = consume_word(&rest, "-") ? -1 : consume_word(&rest, "+") || parsed->is_iso;
    struct tm parts = {0};
    if (!sign || !(consume(&rest, strspn(rest, DIGITS) == 4 ? "%H%M" : "%H:%M", &parts) ||
                   consume(&rest, "%H", &parts)))
        return false;
    parsed->offset = sign * (parts.tm_hour * 3600L + parts.tm_min * 60L);
    *text = rest;
    return true;
}

// Only UTC and the local zone can be named. Other names are ambiguous: CST is China, Cuba or
// Chicago.
static bool consume_zone(const char **text, struct calendar_time *parsed) {
    const bool is_utc =
        consume_word(text, "UTC") || consume_word(text, "GMT") || consume_word(text, "Z");
    if (consume_offset(text, parsed) || is_utc)
        return true;
    parsed->dst = consume_word(text, tzname[0]) ? 0 : consume_word(text, tzname[1]) ? 1 : UNKNOWN;
    return parsed->dst != UNKNOWN;
}

// Parses a date and a time whose parts may come in any order, each at most once.
bool calendar_parse(const char *text, const struct tm *today, struct calendar_time *parsed) {
    *parsed = (struct calendar_time){
        .parts = {.tm_year = today->tm_year, .tm_mon = today->tm_mon, .tm_mday = today->tm_mday},
        .weekday = UNKNOWN,
        .dst = UNKNOWN};
    for (; *text; text += strspn(text, BLANKS ",")) {
        if (!parsed->has_clock && consume_clock(&text, parsed))
            parsed->has_clock = true;
        else if (!parsed->has_date && consume_date(&text, parsed))
            parsed->has_date = true;
        else if (!parsed->has_year && consume_year(&text, parsed))
            parsed->has_year = true;
        else if (!parsed->has_zone && consume_zone(&text, parsed))
            parsed->has_zone = true;
        else if (!(parsed->weekday == UNKNOWN && consume_weekday(&text, parsed)) &&
                 !consume_word(&text, "at "))
            return false;
    }
    return parsed->has_clock ||
           (!parsed->is_iso && (parsed->has_date || parsed->weekday != UNKNOWN));
}

bool calendar_looks_like_range(const char *text) {
    const char *space = strrchr(text, ' ');
    const char *last_word = space ? space + 1 : text;
    return consume(&last_word, "%H:%M-%H:%M", &(struct tm){0});
}

static int64_t to_unix_with_dst(const struct calendar_time *parsed, int days_later, int dst) {
    struct tm parts = parsed->parts;
    parts.tm_mday += days_later - parsed->days_back;
    parts.tm_isdst = dst;
    const bool has_offset = parsed->has_zone && parsed->dst == UNKNOWN;
    return (has_offset ? timegm(&parts) - parsed->offset : mktime(&parts)) * SECOND;
}

int64_t calendar_to_unix(const struct calendar_time *parsed, int days_later) {
    return to_unix_with_dst(parsed, days_later, parsed->dst);
}

static bool local_clock_matches(int64_t at, const struct tm *parts) {
    struct tm shown;
    localtime_r(&(time_t){at / SECOND}, &shown);
    return shown.tm_hour == parts->tm_hour && shown.tm_min == parts->tm_min;
}

bool calendar_is_unambiguous(const struct calendar_time *parsed, int days_later) {
    const int64_t winter = to_unix_with_dst(parsed, days_later, 0),
                  summer = to_unix_with_dst(parsed, days_later, 1);
    return parsed->has_zone || !parsed->has_clock || winter == summer ||
           local_clock_matches(winter, &parsed->parts) !=
               local_clock_matches(summer, &parsed->parts);
}

// Returns the date `days_later` days after the parsed one, with a valid day of the month and its
// weekday.
static struct tm normalised_date(const struct calendar_time *parsed, int days_later) {
    struct tm noon = parsed->parts;
    noon.tm_hour = 12;
    noon.tm_mday += days_later;
    timegm(&noon);
    return noon;
}

static bool weekday_matches(const struct calendar_time *parsed, int days_later) {
    return parsed->weekday == UNKNOWN ||
           normalised_date(parsed, days_later).tm_wday == parsed->weekday;
}

int calendar_choose_day(const struct calendar_time *parsed, int64_t after, int64_t now) {
    if (parsed->has_date)
        return 0;
    const bool forward = after != UNKNOWN;
    int days = forward ? -2 : 2;
    while (!weekday_matches(parsed, days) ||
           (forward
                ? calendar_to_unix(parsed, days + !parsed->has_clock) < after + !parsed->has_seconds
                : calendar_to_unix(parsed, days) > now))
        days += forward ? 1 : -1;
    return days;
}

bool calendar_date_exists(const struct calendar_time *parsed, int days_later) {
    return normalised_date(parsed, 0).tm_mday == parsed->parts.tm_mday &&
           weekday_matches(parsed, days_later);
}
