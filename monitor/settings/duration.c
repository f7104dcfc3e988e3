#include "monitor/settings/duration.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { LONGEST_DAYS = 3650 };

#define SECOND 1e6
#define DAY (86400 * SECOND)

static const struct unit {
    const char *spellings[5];
    double microseconds;
} units[] = {
    {{"ms", "msec", "millisecond", "milliseconds"}, SECOND / 1000},
    {{"s", "sec", "secs", "second", "seconds"}, SECOND},
    {{"m", "min", "mins", "minute", "minutes"}, 60 * SECOND},
    {{"h", "hr", "hrs", "hour", "hours"}, 3600 * SECOND},
    {{"d", "day", "days"}, DAY},
    {{"w", "week", "weeks"}, 7 * DAY},
};

// Moves `text` past a decimal number and the blanks after it. Returns NAN if there is none.
static double read_number(const char **text) {
    const char *end = *text + strspn(*text, DIGITS);
    if (end[0] == '.' && isdigit((unsigned char)end[1]))
        end += 1 + strspn(end + 1, DIGITS);
    char *parsed = NULL;
    const double number = strtod(*text, &parsed);
    if (end == *text || parsed != end)
        return NAN;
    *text = end + strspn(end, BLANKS);
    return number;
}

// Moves `text` past a unit and the blanks after it. Returns its microseconds, or NAN if unknown.
static double read_unit(const char **text) {
    const char *word = *text;
    size_t length = 0;
    while (isalpha((unsigned char)word[length]))
        length++;
    *text = word + length + strspn(word + length, BLANKS);

    for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++)
        for (size_t i = 0; i < ARRAY_SIZE(unit->spellings) && unit->spellings[i]; i++)
            if (strlen(unit->spellings[i]) == length &&
                strncasecmp(word, unit->spellings[i], length) == 0)
                return unit->microseconds;
    return NAN;
}

int64_t duration_parse(const char *text) {
    text += strspn(text, BLANKS);
    double total = 0;
    double previous_unit = INFINITY;
    do {
        const double number = read_number(&text);
        const double unit = !*text && isinf(previous_unit) ? SECOND : read_unit(&text);
        if (isnan(number) || isnan(unit) || unit >= previous_unit)
            return -EINVAL;
        total += number * unit;
        previous_unit = unit;
    } while (*text);

    // Rounding up keeps a tiny duration from becoming 0, which can mean "never".
    return total > LONGEST_DAYS * DAY ? -ERANGE : total > 0 && total < 1 ? 1 : llround(total);
}

int duration_read(const char *text, int64_t *duration, char error[SETTINGS_ERROR_SIZE]) {
    const int64_t parsed = duration_parse(text);
    if (parsed == -ERANGE)
        return REFUSE(error, "\"%.80s\" is too long; use %dd or less", text, LONGEST_DAYS);
    if (parsed < 0)
        return REFUSE(error,
                      "\"%.80s\" is not a duration; write a number and ms, s, min, h or d, "
                      "such as 90s or 1.5h",
                      text);
    *duration = parsed;
    return 0;
}

bool duration_warn_of_months(const char *name, const char *text, char warning[MESSAGE_SIZE]) {
    for (const char *at = text; (at = strpbrk(at, DIGITS));) {
        at += strspn(at, DIGITS BLANKS);
        if (at[0] == 'M' && !isalpha((unsigned char)at[1])) {
            text_format(warning, MESSAGE_SIZE,
                        "%s is \"%.40s\": minutes or months? It counts as minutes; write min or d",
                        name, text);
            return true;
        }
    }
    return false;
}
