#include "monitor/burn/pace.h"

#include <math.h>
#include <string.h>

#include "monitor/findings/speed.h"

static bool are_equal(double one, double other) {
    return one == other || (isnan(one) && isnan(other));
}

static bool is_sibling(const struct pace *pace, const struct pace *other) {
    return other != pace && gpus_are_alike(&pace->identity, &other->identity);
}

static double usual_cycles(const struct pace *pace, const struct pace *others, int32_t count) {
    double cycles[MAX_GPUS];
    size_t found = 0;
    for (const struct pace *other = others; other < others + count && found < MAX_GPUS; other++)
        if (is_sibling(pace, other) && other->cycles > 0)
            cycles[found++] = other->cycles;
    return median_of(cycles, found);
}

// The slot limits a copy to or from the host, and the power limit all else.
static bool had_equal_terms(const struct readings *one, const struct readings *other,
                            const char *rate) {
    return strncmp(rate, "to_", 3) == 0
               ? are_equal(one->pcie_max_width, other->pcie_max_width)
               : are_equal(one->power_limit_watts, other->power_limit_watts);
}

static double usual_rate(const struct pace *pace, const char *name, const struct pace *others,
                         int32_t count) {
    double rates[MAX_GPUS];
    size_t found = 0;
    for (const struct pace *other = others; other < others + count && found < MAX_GPUS; other++) {
        const double rate = json_number_value(json_object_get(other->rates, name));
        if (is_sibling(pace, other) && had_equal_terms(&pace->readings, &other->readings, name) &&
            rate > 0)
            rates[found++] = rate;
    }
    return median_of(rates, found);
}

bool pace_is_behind(const struct pace *pace, const struct pace *others, int32_t count,
                    const char *whose, char message[MESSAGE_SIZE]) {
    const double cycles = pace->cycles / usual_cycles(pace, others, count);
    if (is_slow_by_cycles(&pace->identity, cycles)) {
        text_format(message, MESSAGE_SIZE, "it takes %.2f times as many cycles as %s", cycles,
                    whose);
        return true;
    }
    const char *name;
    json_t *value;
    json_object_foreach (pace->rates, name, value) {
        const double rate = json_number_value(value), usual = usual_rate(pace, name, others, count);
        if (is_slow_by_rate(rate, usual)) {
            text_format(message, MESSAGE_SIZE, "its %s rate is %.3g a second, against %.3g for %s",
                        name, rate, usual, whose);
            return true;
        }
    }
    return false;
}
