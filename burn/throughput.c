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

static double median_peer_cycles(const struct throughput *throughput, struct peers peers) {
    double cycles[MAX_GPUS];
    size_t found = 0;
    for (const struct throughput *other = peers.list;
         other < peers.list + peers.count && found < MAX_GPUS; other++)
        if (is_same_model(throughput, other) && other->cycles > 0)
            cycles[found++] = other->cycles;
    return median_of(cycles, found);
}

// A rate's limit is the PCIe width for copies to or from the host ("to_..."),
// and the power limit for all others.
static bool had_same_limits(const struct readings *one, const struct readings *other,
                            const char *rate) {
    return strncmp(rate, "to_", 3) == 0
               ? are_equal(one->pcie_max_width, other->pcie_max_width)
               : are_equal(one->power_limit_watts, other->power_limit_watts);
}

static double median_rate(const struct throughput *throughput, const char *name, struct peers peers,
                          bool any_limits) {
    double rates[MAX_GPUS];
    size_t found = 0;
    for (const struct throughput *other = peers.list;
         other < peers.list + peers.count && found < MAX_GPUS; other++) {
        const double rate = json_number_value(json_object_get(other->rates, name));
        if (is_same_model(throughput, other) && rate > 0 &&
            (any_limits || had_same_limits(&throughput->readings, &other->readings, name)))
            rates[found++] = rate;
    }
    return median_of(rates, found);
}

// NAN if there is none to compare with.
static double usual_rate(const struct throughput *throughput, const char *name,
                         struct peers peers) {
    const double alike = median_rate(throughput, name, peers, false);
    return isnan(alike) && peers.is_baseline ? median_rate(throughput, name, peers, true) : alike;
}

bool throughput_is_slow(const struct throughput *throughput, struct peers peers,
                        char message[MESSAGE_SIZE]) {
    const char *whose = peers.is_baseline ? "the GPUs in --expect" : "the node's other GPUs";
    const double cycles = throughput->cycles / median_peer_cycles(throughput, peers);
    if (is_slow_by_cycles(&throughput->identity, cycles)) {
        text_format(message, MESSAGE_SIZE, "it takes %.2f times as many cycles as %s", cycles,
                    whose);
        return true;
    }
    const char *name;
    json_t *value;
    json_object_foreach (throughput->rates, name, value) {
        const double rate = json_number_value(value), usual = usual_rate(throughput, name, peers);
        if (!is_slow_by_rate(rate, usual))
            continue;
        text_format(message, MESSAGE_SIZE, "its %s rate is %.3g a second, against %.3g for %s%s",
                    name, rate, usual, whose,
                    isnan(median_rate(throughput, name, peers, false))
                        ? ", which had another power limit or slot"
                        : "");
        return true;
    }
    return false;
}

bool throughput_list_uncompared(const struct throughput *throughput, struct peers peers,
                                char names[MESSAGE_SIZE]) {
    json_auto_t *all = json_copy(throughput->rates);
    for (int32_t i = 0; i < peers.count; i++)
        if (is_same_model(throughput, &peers.list[i]))
            json_object_update_missing(all, peers.list[i].rates);
    const char *name;
    json_t *value;
    names[0] = '\0';
    json_object_foreach (all, name, value)
        if (!json_object_get(throughput->rates, name) || isnan(usual_rate(throughput, name, peers)))
            text_append(names, MESSAGE_SIZE, "%s%s", *names ? ", " : "", name);
    return *names;
}
