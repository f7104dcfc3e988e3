#include "burn/throughput.h"

#include <math.h>
#include <string.h>

#include "monitor/findings/speed.h"

static bool are_equal(double one, double other) {
    return one == other || (isnan(one) && isnan(other));
}

static bool is_same_model(const struct throughput *throughput, const struct throughput *other) {
    return other != throughput && gpus_are_alike(&throughput->identity, &other->identity);
}

static double median_peer_cycles(const struct throughput *throughput,
                                 const struct throughput *others, int32_t count) {
    double cycles[MAX_GPUS];
    size_t found = 0;
    for (const struct throughput *other = others; other < others + count && found < MAX_GPUS;
         other++)
        if (is_same_model(throughput, other) && other->cycles > 0)
            cycles[found++] = other->cycles;
    return median_of(cycles, found);
}

// Rates compare only under equal limits: the PCIe width for copies to or from the host ("to_..."),
// and the power limit for all others.
static bool had_same_limits(const struct readings *one, const struct readings *other,
                            const char *rate) {
    return strncmp(rate, "to_", 3) == 0
               ? are_equal(one->pcie_max_width, other->pcie_max_width)
               : are_equal(one->power_limit_watts, other->power_limit_watts);
}

static double median_peer_rate(const struct throughput *throughput, const char *name,
                               const struct throughput *others, int32_t count) {
    double rates[MAX_GPUS];
    size_t found = 0;
    for (const struct throughput *other = others; other < others + count && found < MAX_GPUS;
         other++) {
        const double rate = json_number_value(json_object_get(other->rates, name));
        if (is_same_model(throughput, other) &&
            had_same_limits(&throughput->readings, &other->readings, name) && rate > 0)
            rates[found++] = rate;
    }
    return median_of(rates, found);
}

bool throughput_is_slow(const struct throughput *throughput, const struct throughput *others,
                        int32_t count, const char *whose, char message[MESSAGE_SIZE]) {
    const double cycles = throughput->cycles / median_peer_cycles(throughput, others, count);
    if (is_slow_by_cycles(&throughput->identity, cycles)) {
        text_format(message, MESSAGE_SIZE, "it takes %.2f times as many cycles as %s", cycles,
                    whose);
        return true;
    }
    const char *name;
    json_t *value;
    json_object_foreach (throughput->rates, name, value) {
        const double rate = json_number_value(value),
                     usual = median_peer_rate(throughput, name, others, count);
        if (is_slow_by_rate(rate, usual)) {
            text_format(message, MESSAGE_SIZE, "its %s rate is %.3g a second, against %.3g for %s",
                        name, rate, usual, whose);
            return true;
        }
    }
    return false;
}
