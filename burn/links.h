// The results of the links between a node's GPUs: which are slow, and which GPU a bad one points
// to.
#pragma once

#include <string.h>

#include "common/burn.h"

struct links {
    struct link *list;
    size_t count;
    const char *hosts_kind; // the kind whose links are all broken by the host's fault, or NULL
};

#define FOR_EACH_LINK(each, links)                                                                 \
    for (size_t each##_at = 0, each##_once = 1; each##_once; each##_once = 0)                      \
        for (struct link * (each);                                                                 \
             each##_at < (links)->count && ((each) = &(links)->list[each##_at]); each##_at++)

// Adds a link, or replaces the one with its ends.
int links_put(struct links *links, const struct link *link);
void links_release(struct links *links);

// NULL if there is none.
struct link *links_find(const struct links *links, const char *from, const char *to);

static inline bool link_joins_two_gpus(const struct link *link) {
    return *link->from && *link->to && strcmp(link->from, link->to) != 0;
}

static inline bool link_has_end(const struct link *link, const char *gpu_id) {
    return strcmp(link->from, gpu_id) == 0 || strcmp(link->to, gpu_id) == 0;
}

// Marks as slow each link that is far behind those of its kind in `usual`, which may be `links`.
void links_mark_slow(struct links *links, const struct links *usual);

// The typical rate of `link`'s kind in `usual`, for copy engines or for kernels; NAN if its kind is
// unknown.
double links_typical_rate(const struct links *usual, const struct link *link, bool by_kernels);

typedef uint32_t link_results;
#define LINK_BIT(result) ((link_results)1 << (result))
#define BROKEN_LINK (LINK_BIT(LINK_FAIL) | LINK_BIT(LINK_TIMEOUT) | LINK_BIT(LINK_ERROR))

struct link_end {
    const char *id;
    bool already_faulty;           // it is failed or slow in itself, so its peers are not blamed
    const struct link *blamed_for; // the first such link, or NULL
    size_t bad_links;
};

// The links of one kind, between GPUs that are not faulty in themselves.
struct link_tally {
    size_t tried, broken;
    bool share_a_gpu; // one GPU is on them all, and so could have broken them all
};

struct link_tally links_tally(const struct links *links, const char *kind,
                              struct link_end *const *ends, int32_t count);

// Blames the links with these results on the GPUs that they all share, or else on all their ends.
void links_assign_blame(const struct links *links, link_results results,
                        struct link_end *const *ends, int32_t count);

// A new reference, or NULL without memory.
json_t *links_to_json(const struct links *links);
