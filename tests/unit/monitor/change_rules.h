// The properties of the wall clock, of the log of changes, and of what the node has lost sight of.
// All three draw the same events on two GPUs.
#pragma once

#include "common/json.h"
#include "tests/unit/monitor/random.h"
#include "tests/unit/monitor/world.h"

enum { CHANGE_SEEDS = 12, CHANGE_EVENTS = 40 };

#define expect_that(condition)                                                                     \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d, at line %d: %s", random_seed, __LINE__, #condition);                \
    } while (false)

// A `clear --all` is left to the caller.
static void draw_change(struct world *world, int event, int slot) {
    struct device *device = &world->devices[slot];
    const struct gpu_names *names = names_of(world, slot);
    struct gpu_names *exclude = &world->settings.exclude;
    if (event == 0)
        inject_fault(world, slot, WRONG, 1);
    else if (event == 1)
        inject_fault(world, slot, CRASHES, 2);
    else if (event == 2)
        node_fail(world->node, names, "NaNs", now_in(world));
    else if (event <= 5)
        node_clear(world->node, names, event == 5, now_in(world));
    else if (event == 6 && gpu_at(world, slot) && gpu_is_held(gpu_at(world, slot)))
        node_release(world->node, names, "job");
    else if (event == 6)
        node_hold(world->node, names, "job", now_in(world));
    else if (event == 7)
        node_pause(world->node, HOUR, "", now_in(world));
    else if (event == 8) // each slot has two cards that take turns
        insert_card(world, slot, slot + (strlen(device->seen.identity.uuid) == 5 ? 10 : 0));
    else if (event == 9)
        device->absent = !device->absent;
    else if (event == 10)
        *exclude = exclude->count > 0 ? ALL : *names;
    if (event == 10)
        reload(world);
}

enum { CHANGE_KINDS = 12 };

static void expect_same_verdicts(const struct world *one, const struct world *other) {
    json_auto_t *a = status_to_json(one->node, now_in(one));
    json_auto_t *b = status_to_json(other->node, now_in(other));
    expect_that(one->node->pause.active == other->node->pause.active);
    expect_that(text_is(a, "message", text_at(b, "message")));
    EACH_IN (gpu, a, "gpus") {
        const json_t *twin = json_array_get(json_object_get(b, "gpus"), gpu_at);
        static const char *const keys[] = {"reason", "message", "strikes", "rounds_total",
                                           "advice"};
        for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
            expect_that(json_equal(json_object_get(gpu, keys[i]), json_object_get(twin, keys[i])));
        if (text_is(gpu, "state", "healthy")) {
            const int64_t passed = rfc3339_parse(text_at(gpu, "last_pass"));
            expect_that(now_in(one).wall - passed ==
                        now_in(other).wall - rfc3339_parse(text_at(twin, "last_pass")));
        }
    }
}

// Steps are whole days, so that rounds stay aligned. Both clocks are wrong at a boot, since a right
// one counts the time that the node was off.
static void a_node_whose_clock_steps_has_the_verdicts_of_one_whose_clock_does_not(void **state) {
    for (int seed = 0; seed < CHANGE_SEEDS; seed++) {
        WORLD(2);
        CLEANUP(world_freep) struct world *stepped = world_new(2);
        struct world *both[] = {world, stepped};
        random_start(seed);
        for (int i = 0; i < CHANGE_EVENTS; i++) {
            const int event = random_below(CHANGE_KINDS + 1), slot = random_below(2);
            const int64_t wait = (1 + random_below(20)) * (random_below(2) ? SECOND : MINUTE);
            const bool reboots = event == CHANGE_KINDS;
            if (reboots || random_below(3) == 0)
                stepped->wall_offset += (seed % 2 ? DAY : -DAY) * (8 + random_below(400));
            world->wall_offset -= reboots ? DAY : 0;
            for (size_t each = 0; each < ARRAY_SIZE(both); each++) {
                if (reboots)
                    reboot(both[each]);
                draw_change(both[each], event, slot);
                pass_time(both[each], wait);
            }
            expect_same_verdicts(world, stepped);
        }
    }
}

// A disk, and the two followers. A kill stops all three at one of their steps.
static struct {
    char *disk;
    int64_t stored_id;
    int steps_until_kill;         // negative for no kill
    json_t *seen[FOLLOWER_COUNT]; // each change by its id, in the order of their first coming
} following;

static bool is_alive_for_a_step(void) {
    return following.steps_until_kill != 0 && following.steps_until_kill--;
}

static void follow(struct change_log *log, enum follower follower) {
    for (const struct logged_change *change;
         (change = change_log_next(log, follower, 0)) && is_alive_for_a_step();) {
        expect_that(change->id <= following.stored_id);
        json_auto_t *json = json_loads(change->text, 0, NULL);
        char id[24];
        TEXT_FORMAT(id, "%lld", (long long)change->id);
        const json_t *before = json_object_get(following.seen[follower], id);
        expect_that(!before || json_equal(before, json));
        json_object_set(following.seen[follower], id, json);
        change_log_mark_delivered(log, follower, change->id);
    }
}

static void store_and_follow(struct world *world) {
    struct node *node = world->node;
    follow(&node->changes, FOLLOWER_HISTORY);
    if (random_below(3) == 0)
        follow(&node->changes, FOLLOWER_HOOK);
    expect_that(change_log_trim(&node->changes) == 0);
    if ((node->changes.last_id != following.stored_id || evaluate_awaits_disk(node) ||
         random_below(16) == 0) &&
        is_alive_for_a_step()) {
        free(following.disk);
        following.disk = stored_format(node);
        following.stored_id = node->changes.last_id;
        evaluate_mark_saved(node, node->revision);
    }
}

// The kinds that are open on the card, by what the follower has seen. The history sees openings and
// closings in turn; the hook sees a kind closed again after its retest, or if its card has left.
static kind_set open_kinds_seen(enum follower follower, const struct gpu *gpu) {
    kind_set open = 0;
    const char *id;
    json_t *change;
    json_object_foreach (following.seen[follower], id, change) {
        if (!*text_at(change, "event") || !text_is(change, "uuid", gpu->identity.uuid))
            continue;
        const kind_set kind = KIND_BIT(
            name_find(&finding_kind_names, text_at(json_object_get(change, "finding"), "kind")));
        const bool opened = text_is(change, "event", "opened");
        const bool may_be_closed =
            follower == FOLLOWER_HOOK &&
            (text_is(change, "type", "finding") ||
             strstr(text_at(json_object_get(change, "finding"), "message"), "retest"));
        expect_that(opened ? !(open & kind) : (open & kind) || may_be_closed);
        open = opened ? open | kind : open & ~kind;
    }
    return open;
}

// The last `key` of a change to that card, or of any change for NULL.
static const char *last_seen(enum follower follower, const struct gpu *gpu, const char *key) {
    const char *id, *last = "";
    json_t *change;
    json_object_foreach (following.seen[follower], id, change)
        if (*text_at(change, key) && (!gpu || text_is(change, "uuid", gpu->identity.uuid)))
            last = text_at(change, key);
    return last;
}

static void expect_followers_to_know(struct world *world) {
    struct node *node = world->node;
    for (int i = 0; i < 3; i++)
        run_event_loop(world);
    follow(&node->changes, FOLLOWER_HOOK);
    FOR_EACH_GPU (gpu, node) {
        kind_set open = 0;
        FOR_EACH_FINDING (finding, &gpu->health.findings)
            open |= finding->announced ? KIND_BIT(finding->kind) : 0;
        const bool is_watched = gpu_is_watched(node, gpu);
        const char *reason = last_seen(FOLLOWER_HISTORY, gpu, "reason");
        expect_that(open_kinds_seen(FOLLOWER_HISTORY, gpu) == open);
        expect_that(open_kinds_seen(FOLLOWER_HOOK, gpu) == (is_watched ? open : 0));
        expect_that(!is_watched || gpu->published.verdict.reason == REASON_STARTING ||
                    name_find(&verdict_reason_names, reason) == (int)gpu->published.verdict.reason);
    }
    expect_that(reason_state(node->verdict.reason) == STATE_FAILED ||
                strcmp(last_seen(FOLLOWER_HOOK, NULL, "state"), "failed") != 0);

    CLEANUP(freep) char *before = stored_format(node);
    json_decref(status_to_json(node, now_in(world)));
    CLEANUP(freep) char *after = stored_format(node);
    expect_that(strcmp(before, after) == 0);
}

static void whenever_a_kill_comes_the_history_and_the_hook_catch_up(void **state) {
    for (int seed = 0; seed < CHANGE_SEEDS; seed++) {
        WORLD(2);
        random_start(seed);
        following = (__typeof__(following)){NULL, 0, -1, {json_object(), json_object()}};
        world->has_disk = true;
        world->check = store_and_follow;
        start_daemon(world, NULL);
        for (int i = 0; i < CHANGE_EVENTS; i++) {
            following.steps_until_kill = random_below(2) ? random_below(8) : -1;
            draw_change(world, biased_random(CHANGE_KINDS), random_below(2));
            pass_time(world, random_below(4) ? 31 * SECOND : 6 * MINUTE);
            const bool was_killed = following.steps_until_kill == 0;
            following.steps_until_kill = -1;
            CLEANUP(freep) char *disk = was_killed ? strdup(following.disk) : NULL;
            if (was_killed)
                start_daemon(world, disk);
            finish_rounds(world);
            expect_followers_to_know(world);
        }
        free(following.disk);
        for (enum follower follower = 0; follower < FOLLOWER_COUNT; follower++)
            json_decref(following.seen[follower]);
    }
}

static bool verdicts_are_lost;

static void expect_nothing_overlooked(struct world *world) {
    const struct node *node = world->node;
    expect_that(!verdicts_are_lost || reason_state(node->verdict.reason) <= STATE_UNKNOWN);
    expect_that(verdicts_are_lost || node->verdict.reason != REASON_VERDICTS_LOST);
    FOR_EACH_GPU (gpu, node) {
        const struct findings *findings = &gpu->health.findings;
        if (!gpu_is_watched(node, gpu) && !gpu->presence.retired &&
            (findings_failures(findings) || findings->needs_retest) &&
            reason_state(node->verdict.reason) == STATE_HEALTHY)
            expect_that(strstr(node->verdict.message, gpu->identity.id));
    }
}

static void lost_verdicts_and_excluded_failures_are_never_overlooked(void **state) {
    for (int seed = 0; seed < CHANGE_SEEDS; seed++) {
        WORLD(2);
        random_start(seed);
        verdicts_are_lost = seed % 2;
        TEXT_SET(world->node->lost_verdicts, verdicts_are_lost ? "they are damaged" : "");
        world->check = expect_nothing_overlooked;
        for (int i = 0; i < CHANGE_EVENTS; i++) {
            const int event = random_below(CHANGE_KINDS + 1);
            if (event == CHANGE_KINDS)
                restart(world, MINUTE);
            if (i == CHANGE_EVENTS / 2) {
                node_clear(world->node, &ALL, false, now_in(world));
                verdicts_are_lost = false;
            }
            draw_change(world, event, random_below(2));
            pass_time(world, random_below(4) ? 31 * SECOND : 20 * MINUTE);
        }
    }
}
