#include "history/window.h"

#include <string.h>
#include <time.h>

#include "monitor/settings/duration.h"

// A bare number this large is a Unix time after 2001 rather than a duration of 31 years.
enum { FIRST_UNIX_TIME = 1000000000, MOST_DIGITS = 12, LONGEST_TEXT = 63 };

// What a calendar and a clock show. The parts that were not typed are those of now.
struct reading {
    struct tm parts;
    bool has_date, lacks_year, has_year, is_iso, has_clock, has_zone;
    int days_back;
    int weekday; // or UNKNOWN
    int summer;  // tm_isdst, which is known if the zone was given by its local name
    long offset; // of any other zone, in seconds
};

struct end {
    int64_t at;
    bool is_reading; // and no age
};

// These move `text` past what they read, or leave everything as it was.
static bool take(const char **text, const char *format, struct tm *parts) {
    struct tm found = *parts;
    const char *rest = strptime(*text, format, &found);
    if (!rest)
        return false;
    *parts = found;
    *text = rest;
    return true;
}

static bool take_word(const char **text, const char *word) {
    const bool found = *word && strncasecmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

// Day and month are never both numbers unless the year comes first, since countries differ there.
static bool take_date(const char **text, struct reading *reading) {
    struct tm *parts = &reading->parts;
    if (take_word(text, "yesterday"))
        reading->days_back++;
    else if (take(text, "%b %d", parts) || take(text, "%d %b", parts))
        reading->lacks_year = true;
    else if (strspn(*text, DIGITS) == 4 &&
             (take(text, "%Y-%m-%d", parts) || take(text, "%Y/%m/%d", parts)))
        reading->is_iso = strspn(*text, "Tt") == 1 && take_word(text, "T");
    else
        return take_word(text, "today");
    return true;
}

static bool take_year(const char **text, struct reading *reading) {
    return reading->lacks_year && strspn(*text, DIGITS) == 4 && take(text, "%Y", &reading->parts);
}

static bool take_weekday(const char **text, struct reading *reading) {
    struct tm parts = {0};
    if (!take(text, "%a", &parts))
        return false;
    reading->weekday = parts.tm_wday;
    return true;
}

static bool take_clock(const char **text, struct reading *reading) {
    struct tm *parts = &reading->parts;
    if (take_word(text, "24:00:00") || take_word(text, "24:00"))
        reading->days_back--;
    else if (take_word(text, "noon"))
        parts->tm_hour = 12;
    else if (take(text, "%I:%M:%S %p", parts) || take(text, "%I:%M %p", parts) ||
             take(text, "%I %p", parts))
        return true;
    else if (!take(text, "%H:%M:%S", parts))
        return take(text, "%H:%M", parts) || take_word(text, "midnight");
    else if (strspn(*text, ".,") == 1)
        *text += 1 + strspn(*text + 1, DIGITS);
    return true;
}

// In a URL, the plus sign of an ISO time has become a space.
static bool take_offset(const char **text, struct reading *reading) {
    const char *rest = *text;
    const int sign = take_word(&rest, "-") ? -1 : take_word(&rest, "+") || reading->is_iso;
    struct tm parts = {0};
    if (!sign || !(take(&rest, strspn(rest, DIGITS) == 4 ? "%H%M" : "%H:%M", &parts) ||
                   take(&rest, "%H", &parts)))
        return false;
    reading->offset = sign * (parts.tm_hour * 3600L + parts.tm_min * 60L);
    *text = rest;
    return true;
}

// Other zones' names are not unique: CST is in China, Cuba and Chicago.
static bool take_zone(const char **text, struct reading *reading) {
    const bool is_utc = take_word(text, "UTC") || take_word(text, "GMT") || take_word(text, "Z");
    if (take_offset(text, reading) || is_utc)
        return true;
    reading->summer = take_word(text, tzname[0]) ? 0 : take_word(text, tzname[1]) ? 1 : UNKNOWN;
    return reading->summer != UNKNOWN;
}

// Logs, `date` and people put the parts in many orders. Each may come once.
static bool read_calendar(const char *text, const struct tm *today, struct reading *reading) {
    *reading = (struct reading){
        .parts = {.tm_year = today->tm_year, .tm_mon = today->tm_mon, .tm_mday = today->tm_mday},
        .weekday = UNKNOWN,
        .summer = UNKNOWN};
    for (; *text; text += strspn(text, BLANKS ",")) {
        if (!reading->has_clock && take_clock(&text, reading))
            reading->has_clock = true;
        else if (!reading->has_date && take_date(&text, reading))
            reading->has_date = true;
        else if (!reading->has_year && take_year(&text, reading))
            reading->has_year = true;
        else if (!reading->has_zone && take_zone(&text, reading))
            reading->has_zone = true;
        else if (!(reading->weekday == UNKNOWN && take_weekday(&text, reading)) &&
                 !take_word(&text, "at "))
            return false;
    }
    return reading->has_clock ||
           (!reading->is_iso && (reading->has_date || reading->weekday != UNKNOWN));
}

// "02:00-04:00" would otherwise be two o'clock in a zone four hours behind.
static bool looks_like_a_range(const char *text) {
    const char *space = strrchr(text, ' ');
    const char *last_word = space ? space + 1 : text;
    return take(&last_word, "%H:%M-%H:%M", &(struct tm){0});
}

static int64_t instant_as(const struct reading *reading, int days_later, int summer) {
    struct tm parts = reading->parts;
    parts.tm_mday += days_later - reading->days_back;
    parts.tm_isdst = summer;
    const bool has_offset = reading->has_zone && reading->summer == UNKNOWN;
    return (has_offset ? timegm(&parts) - reading->offset : mktime(&parts)) * SECOND;
}

static int64_t instant(const struct reading *reading, int days_later) {
    return instant_as(reading, days_later, reading->summer);
}

static bool clock_shows(int64_t at, const struct tm *parts) {
    struct tm shown;
    localtime_r(&(time_t){at / SECOND}, &shown);
    return shown.tm_hour == parts->tm_hour && shown.tm_min == parts->tm_min;
}

// On the nights that clocks change, a time of day may come twice or not at all.
static bool is_unique(const struct reading *reading, int days_later) {
    const int64_t winter = instant_as(reading, days_later, 0),
                  summer = instant_as(reading, days_later, 1);
    return reading->has_zone || !reading->has_clock || winter == summer ||
           clock_shows(winter, &reading->parts) != clock_shows(summer, &reading->parts);
}

static struct tm day_of(const struct reading *reading, int days_later) {
    struct tm noon = reading->parts;
    noon.tm_hour = 12;
    noon.tm_mday += days_later;
    timegm(&noon);
    return noon;
}

static bool has_its_weekday(const struct reading *reading, int days_later) {
    return reading->weekday == UNKNOWN || day_of(reading, days_later).tm_wday == reading->weekday;
}

// "1798196400", "@1798196400.25", "90min", "-2h", "2 h ago" or "now"; otherwise negative.
static int64_t read_number_or_age(char *text, int64_t now) {
    const char *number = text + (*text == '@');
    const size_t digits = strspn(number, DIGITS);
    const char *fraction = number + digits + (*text == '@' && number[digits] == '.');
    if (digits > 0 && digits <= MOST_DIGITS && !fraction[strspn(fraction, DIGITS)]) {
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

// Without a date, it is the first such time after `after`, or failing that the last before `now`.
static int choose_day(const struct reading *reading, int64_t after, int64_t now) {
    if (reading->has_date)
        return 0;
    const bool forward = after != UNKNOWN;
    int days = forward ? -2 : 2;
    while (!has_its_weekday(reading, days) ||
           (forward ? instant(reading, days + !reading->has_clock) < after + !reading->has_clock
                    : instant(reading, days) > now))
        days += forward ? 1 : -1;
    return days;
}

// `start` is NULL for the window's own start. Returns what is wrong with the text, or NULL.
static const char *read_end(const char *typed, const struct end *start, int64_t now,
                            struct end *end) {
    char text[LONGEST_TEXT + 1], age[LONGEST_TEXT + 1];
    TEXT_SET(text, typed + strspn(typed, BLANKS));
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = '\0';
    TEXT_SET(age, text);
    *end = (struct end){.at = read_number_or_age(age, now)};
    if (end->at >= 0 && strlen(typed) <= LONGEST_TEXT)
        return NULL;

    struct tm today;
    struct reading reading;
    localtime_r(&(time_t){now / SECOND}, &today);
    if (strlen(typed) > LONGEST_TEXT || !read_calendar(text, &today, &reading))
        return "is no time; write it like 90min, 02:00, yesterday 22:00 or 2026-12-25T10:00+01:00";
    if (looks_like_a_range(text))
        return "may be a range or have a zone; give the end as until, or put a space before the "
               "zone";
    const int64_t after = start && start->is_reading && !reading.has_date ? start->at : UNKNOWN;
    if (after != UNKNOWN && localtime_r(&(time_t){after / SECOND}, &today))
        read_calendar(text, &today, &reading);
    if (reading.lacks_year && !reading.has_year && instant(&reading, 0) > now + DAY)
        reading.parts.tm_year--;
    int days = choose_day(&reading, after, now);
    if (day_of(&reading, 0).tm_mday != reading.parts.tm_mday || !has_its_weekday(&reading, days))
        return "is not in the calendar";
    days += start && !reading.has_clock;
    if (!is_unique(&reading, days))
        return "comes twice or never, since the clocks change then; add a zone, such as +01:00";

    // A window ends with the whole of the second, or of the day, that was named.
    const int64_t rest = !start ? 0 : reading.has_clock ? SECOND - 1 : -1;
    *end = (struct end){max64(instant(&reading, days) + rest, 0), .is_reading = true};
    return NULL;
}

int window_parse(const char *since, const char *until, int64_t now, struct window *window,
                 char error[MESSAGE_SIZE]) {
    struct end start = {0}, end = {.at = NEVER};
    tzset();
    const char *bad_start = *since ? read_end(since, NULL, now, &start) : NULL;
    const char *bad_end = *until && !bad_start ? read_end(until, &start, now, &end) : NULL;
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
