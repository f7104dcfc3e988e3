#include "monitor/store/records.h"

#include "monitor/node.h"

// Never change a key: every release must read what earlier ones stored, which is why some keys
// differ from their members' names. A new field that can be unknown, false or empty needs no
// migration; a new enum or record needs a step in migration.c.

#define KEY(key, member, ...) FIELD_NAMED(key, OWNER, member, __VA_ARGS__)
#define BOOL(key, member) KEY(key, member, FIELD_BOOL)
#define COUNT(key, member) KEY(key, member, FIELD_COUNT)
#define REAL(key, member) KEY(key, member, FIELD_REAL)
#define TEXT(key, member) KEY(key, member, FIELD_TEXT)
#define ENUM(key, member, words) KEY(key, member, FIELD_ENUM, .names = &(words))
#define SET(key, member, words) KEY(key, member, FIELD_SET, .names = &(words))
#define RECORD(key, member, of) KEY(key, member, FIELD_RECORD, .record = &(of))
#define LIST(key, member, length, of)                                                              \
    KEY(key, member, FIELD_LIST, .record = &(of), .length_offset = offsetof(OWNER, length))

// clang-format off
#define OWNER struct moment
DEFINE_RECORD(moment_record, OWNER,
    COUNT("wall", wall),
    COUNT("steady", steady));
#undef OWNER

#define OWNER struct finding
DEFINE_RECORD(finding_record, OWNER,
    ENUM("kind", kind, finding_kind_names),
    ENUM("action", action, verdict_action_names),
    TEXT("message", message),
    COUNT("since", since),
    BOOL("escalated", escalated),
    COUNT("witnesses", sensor_mask),
    COUNT("good_since", good_since),
    TEXT("job", job),
    BOOL("after_job", after_job),
    BOOL("open", open),
    BOOL("announced", announced),
    BOOL("announced_as_escalated", announced_as_escalated),
    ENUM("closer", close_reason, close_reason_names));
#undef OWNER

#define OWNER struct strike
DEFINE_RECORD(strike_record, OWNER,
    ENUM("kind", kind, finding_kind_names),
    BOOL("advisory", advisory),
    RECORD("at", at, moment_record),
    COUNT("round_started", round_started),
    COUNT("round_duration", round_duration),
    TEXT("probe", probe),
    ENUM("level", level, level_names),
    COUNT("seed", seed),
    COUNT("units", units),
    COUNT("units_wrong", units_wrong),
    RECORD("evidence", evidence, evidence_record),
    REAL("burn_seconds", burn.seconds),
    TEXT("burn_phase", burn.phase),
    REAL("burn_temperature", burn.temperature_celsius),
    TEXT("burn_peer", burn.peer),
    TEXT("message", message));
#undef OWNER

#define OWNER struct retest
DEFINE_RECORD(retest_record, OWNER,
    ENUM("kind", kind, finding_kind_names),
    ENUM("level", level, level_names),
    COUNT("seed", seed),
    TEXT("probe", probe),
    REAL("usual", usual),
    REAL("burn_seconds", burn_seconds),
    COUNT("comparison", comparison),
    TEXT("peer", peer));
#undef OWNER

#define OWNER struct streak
DEFINE_RECORD(streak_record, OWNER,
    COUNT("rounds", rounds),
    TEXT("message", message));
#undef OWNER

#define OWNER struct gauge
DEFINE_RECORD(gauge_record, OWNER,
    TEXT("name", name),
    ENUM("level", level, level_names),
    REAL("latest", latest),
    REAL("previous", previous),
    REAL("best", best),
    REAL("usual", usual),
    RECORD("low", low, streak_record));
#undef OWNER

#define OWNER struct speed
DEFINE_RECORD(speed_record, OWNER,
    LIST("gauges", gauges, gauge_count, gauge_record),
    COUNT("slow_unit", slow_unit),
    RECORD("straggling", slow_unit_streak, streak_record),
    RECORD("uncovered", uncovered, streak_record));
#undef OWNER

#define OWNER struct counters
#define ERROR_COUNT_KEYS(name, ...) \
    REAL(#name "_seen", name.seen), \
    REAL(#name "_fresh", name.fresh),
#define ERROR_RATE_KEYS(name, ...) \
    REAL(#name "_seen", name.seen), \
    REAL(#name "_excess", name.excess), \
    COUNT(#name "_rose_at", name.rose_at),
DEFINE_RECORD(counters_record, OWNER,
    ERROR_COUNTS(ERROR_COUNT_KEYS)
    ERROR_RATES(ERROR_RATE_KEYS)
    REAL("lost_packets", lost_packets),
    REAL("most_links_up", most_links_up),
    BOOL("had_sensors", had_sensors),
    BOOL("seen_by_first_release", seen_by_first_release),
    COUNT("cleared_at", marks.cleared_at),
    COUNT("announced_at", marks.announced_at));
#undef OWNER

#define OWNER struct dropout
DEFINE_RECORD(dropout_record, OWNER,
    COUNT("at", at));
#undef OWNER

#define OWNER struct hold
DEFINE_RECORD(hold_record, OWNER,
    TEXT("owner", owner),
    COUNT("since", since));
#undef OWNER

#define OWNER struct retries
DEFINE_RECORD(retries_record, OWNER,
    COUNT("left", left),
    ENUM("level", level, level_names),
    COUNT("seed", seed),
    BOOL("advisory", advisory),
    BOOL("beside_job", beside_job),
    BOOL("deeper", wants_full_round));
#undef OWNER

#define OWNER struct rate
DEFINE_RECORD(stored_rate_record, OWNER,
    TEXT("name", name),
    REAL("per_second", per_second));
#undef OWNER

#define OWNER struct worker
DEFINE_RECORD(worker_record, OWNER,
    COUNT("pid", pid),
    COUNT("born", start_time),
    BOOL("stuck", stuck),
    BOOL("advisory", advisory));
#undef OWNER

#define OWNER struct gpu
DEFINE_RECORD(stored_gpu_record, OWNER,
    RECORD("identity", identity, gpu_identity_record),
    BOOL("retired", presence.retired),
    BOOL("displaced", presence.displaced),
    BOOL("removed", presence.removed),
    BOOL("runtime_lacks", presence.missing_in_runtime),
    BOOL("in_sight", presence.was_listed),
    BOOL("let_go", presence.unbound),
    LIST("vanishings", presence.dropouts, presence.dropout_count, dropout_record),
    TEXT("runtime", presence.runtime),

    LIST("findings", health.findings.list, health.findings.count, finding_record),
    SET("owed", health.findings.needs_retest, finding_kind_names),
    LIST("retests", health.retests.list, health.retests.count, retest_record),
    TEXT("slot_report", health.slot_report.reason),
    BOOL("slot_report_opened", health.slot_report.opened_finding),
    LIST("strikes", health.strikes.list, health.strikes.count, strike_record),
    RECORD("speed", health.speed, speed_record),
    RECORD("counters", health.counters, counters_record),
    RECORD("last_pass", health.last_pass, moment_record),
    COUNT("job_pass_wall", health.job_checks.last_pass.wall),
    COUNT("job_pass_steady", health.job_checks.last_pass.steady),
    COUNT("job_pass_user", health.job_checks.pass_user),
    LIST("job_wrong", health.job_checks.wrong, health.job_checks.wrong_count, strike_record),
    COUNT("job_wrong_user", health.job_checks.wrong_user),
    BOOL("job_replay_due", health.job_checks.replay_due),
    BOOL("pass_counts", health.pass_counts),
    BOOL("hang_unresolved", health.hang_unresolved),

    LIST("holds", schedule.holds.list, schedule.holds.count, hold_record),
    RECORD("retries", schedule.retries, retries_record),
    COUNT("last_full", schedule.last_full),
    COUNT("stale_at", schedule.stale_at),
    COUNT("full_round_started", totals.full_round_started),
    LIST("full_rates", totals.full_rates, totals.full_rate_count, stored_rate_record),

    RECORD("worker", worker, worker_record),
    ENUM("reason", published.verdict.reason, verdict_reason_names),
    SET("awaited_retests", published.awaited_retests, finding_kind_names),
    BOOL("withdrawn", published.withdrawn),
    COUNT("since", published.since));
#undef OWNER

#define OWNER struct pause
DEFINE_RECORD(pause_record, OWNER,
    BOOL("active", active),
    RECORD("since", since, moment_record),
    COUNT("duration", duration),
    TEXT("reason", reason));
#undef OWNER

#define OWNER struct node
DEFINE_RECORD(stored_node_record, OWNER,
    TEXT("boot_id", boot_id),
    COUNT("booted_at", booted_at),
    RECORD("noted", last_change, moment_record),
    RECORD("pause", pause, pause_record),
    LIST("holds", holds.list, holds.count, hold_record),
    TEXT("lost_verdicts", lost_verdicts),
    COUNT("cards_found", cards_found),
    LIST("findings", findings.list, findings.count, finding_record),
    SET("owed", findings.needs_retest, finding_kind_names),
    COUNT("cleared_at", marks.cleared_at),
    COUNT("announced_at", marks.announced_at),
    COUNT("third_release_since", third_release_since),
    COUNT("upgraded_at", upgraded_at));
// clang-format on
