#include "burn/links.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "monitor/findings/speed.h"

struct link *links_find(const struct links *links, const char *from, const char *to) {
    FOR_EACH_LINK (link, links)
        if (strcmp(link->from, from) == 0 && strcmp(link->to, to) == 0)
            return link;
    return NULL;
}

int links_put(struct links *links, const struct link *link) {
    struct link *place = links_find(links, link->from, link->to);
    if (!place) {
        struct link *list = reallocarray(links->list, links->count + 1, sizeof *list);
        if (!list)
            return -ENOMEM;
        links->list = list;
        place = &list[links->count++];
    }
    *place = *link;
    return 0;
}

void links_release(struct links *links) {
    free(links->list);
    *links = (struct links){0};
}

// NAN if the rate depends on more than the link.
static double rate_of(const struct link *link, bool by_kernels) {
    if (link->beside_job || (link->rate_varies && !by_kernels))
        return NAN;
    return by_kernels ? link->kernel_bytes_per_second : link->bytes_per_second;
}

// Takes the median of the faster half, since one bad GPU of three is on most of their links.
double links_typical_rate(const struct links *usual, const struct link *link, bool by_kernels) {
    CLEANUP(freep) double *times = *link->kind ? calloc(usual->count + 1, sizeof *times) : NULL;
    size_t count = 0;
    FOR_EACH_LINK (other, usual)
        if (times && strcmp(other->kind, link->kind) == 0 && rate_of(other, by_kernels) > 0)
            times[count++] = 1 / rate_of(other, by_kernels);
    if (count == 0)
        return NAN;
    median_of(times, count); // which sorts them
    return 1 / median_of(times, (count + 1) / 2);
}

void links_mark_slow(struct links *links, const struct links *usual) {
    const char *kind = "";
    double by_engines = NAN, by_kernels = NAN;
    FOR_EACH_LINK (link, links) {
        if (strcmp(link->kind, kind) != 0) {
            kind = link->kind;
            by_engines = links_typical_rate(usual, link, false);
            by_kernels = links_typical_rate(usual, link, true);
        }
        if (link->result == LINK_PASS && (is_slow_by_rate(rate_of(link, false), by_engines) ||
                                          is_slow_by_rate(rate_of(link, true), by_kernels)))
            link->result = LINK_SLOW;
    }
}

static bool has_faulty_end(const struct link *link, struct link_end *const *ends, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        if (ends[i]->already_faulty && link_has_end(link, ends[i]->id))
            return true;
    return false;
}

struct link_tally links_tally(const struct links *links, const char *kind,
                              struct link_end *const *ends, int32_t count) {
    struct link_tally tally = {0};
    FOR_EACH_LINK (link, links)
        if (strcmp(link->kind, kind) == 0 && !has_faulty_end(link, ends, count)) {
            tally.tried++;
            tally.broken += (LINK_BIT(link->result) & BROKEN_LINK) != 0;
        }
    for (int32_t i = 0; i < count; i++) {
        size_t own = 0;
        FOR_EACH_LINK (link, links)
            own += strcmp(link->kind, kind) == 0 && !has_faulty_end(link, ends, count) &&
                   link_has_end(link, ends[i]->id);
        tally.share_a_gpu |= own == tally.tried;
    }
    return tally;
}

void links_assign_blame(const struct links *links, link_results results,
                        struct link_end *const *ends, int32_t count) {
    size_t bad = 0, most = 0;
    FOR_EACH_LINK (link, links) {
        if (!(results & LINK_BIT(link->result)) || has_faulty_end(link, ends, count) ||
            (links->hosts_kind && strcmp(link->kind, links->hosts_kind) == 0))
            continue;
        bad++;
        for (int32_t i = 0; i < count; i++)
            if (link_has_end(link, ends[i]->id)) {
                ends[i]->blamed_for = ends[i]->blamed_for ?: link;
                ends[i]->bad_links++;
                most = MAX(most, ends[i]->bad_links);
            }
    }
    for (int32_t i = 0; i < count; i++)
        if (most == bad && ends[i]->bad_links < bad)
            ends[i]->blamed_for = NULL;
}

json_t *links_to_json(const struct links *links) {
    json_auto_t *list = json_array();
    FOR_EACH_LINK (link, links) {
        json_t *json = record_to_json(&link_record, link);
        if (link->result != LINK_FAIL)
            json_object_set_new(json, "evidence", json_null());
        if (json_array_append_new(list, json) < 0)
            return NULL;
    }
    return TAKE(list);
}
