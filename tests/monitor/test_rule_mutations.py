"""Breaks each rule of the monitor in turn, and requires the property test to notice.

A mutation names no file and is matched by tokens, so moving or reformatting a rule leaves it valid.
"""

import os
import re
import shlex

import pytest

from helpers import mutation
from helpers.harness import BUILD, ROOT, run

SOURCES = {path.relative_to(ROOT): path.read_text()
           for path in (*ROOT.glob("monitor/**/*.[ch]"), ROOT / "burn/link_test.c")}

# The rule: its code, what replaces that, and the function if the code stands in several.
RULES = {
    "closing a failure requires a retest": (
        "findings_require_retest(findings, KIND_BIT(kind));", "{}"),
    "a finding closes only for its kind's reasons": ("kind_is_closed_by(kind, why)", "true"),
    "only clear closes what fail_on escalated": ("finding->escalated ? why", "false ? why"),
    "fail_on fails the GPU": ("findings_escalate(findings, fail_on);", ""),
    "an ignored finding changes no state": ("ignored & KIND_BIT(kind)", "false"),
    "an advisory strike never fails the GPU": ("fail_on &= ~KIND_BIT(FINDING_INTERMITTENT);", "{}"),
    "one strike does not fail the GPU": ("+ 1 >= STRIKES_TO_FAIL", ">= 0"),
    "two strikes fail the GPU": ("+ 1 >= STRIKES_TO_FAIL", "> MAX_STRIKES"),
    "one strike in a retest fails the GPU": (
        "retests_have_round(&health->retests, &health->findings, strike->level, strike->seed)",
        "false"),
    "a retest uses the seed that failed": (
        "? plan->seed : retest.seed;", "? plan->seed : plan->seed;"),
    "a retest without a seed is a full round": (
        "plan->level == retest->level &&", "", "is_repeated_by"),
    "a needed retest is run": ("retries->left <= 0 &&", "false &&", "choose_work"),
    "a round with a strike passes no retest": (
        "schedule->retries.left > 0 && !schedule->retries.advisory", "0", "count_as_retest"),
    "a needed retest keeps the GPU failed": ("find_needed_retest(node, gpu, &verdict) ||", ""),
    "only force waives a retest": ("if (force)", "if (true)", "health_clear"),
    "a needed retest is stored": (
        'SET("owed", health.findings.needs_retest, finding_kind_names),', ""),
    "error counts are stored": ('REAL(#name "_seen", name.seen),', "", "ERROR_COUNT_KEYS"),
    "a count that falls has begun again at 0": ("total - *seen : total", "total - *seen : 0"),
    "a count that falls is followed from there": (
        "*seen = total;", "*seen = fmax(*seen, total);"),
    "an unreadable sensor closes nothing": (
        "(sensors[i].excess <= 0) << i", "!(sensors[i].excess > 0) << i"),
    "another sensor's good reading closes nothing": (
        "good && !(finding->sensor_mask & ~good)", "good"),
    "a gap in readings restarts the good minutes": (
        "finding->good_since = UNKNOWN;", "{}", "restart_good_minutes"),
    "a sensor must be good for ten minutes": ("return 10 * MINUTE", "return 9 * MINUTE"),
    "a link must be quiet for a day": ("? DAY : NEVER", "? HOUR : NEVER"),
    "a cleared event stays cleared": ("event_marks_clear(&counters->marks, findings, uptime);", ""),
    "clear keeps an event that was not yet seen": (
        "findings_failures(findings) ? uptime", "true ? uptime"),
    "a new card in a slot that lost one needs a retest": (
        "if (slot->needs_retest)", "if (false)"),
    "a round that is still slow passes no retest": ("if (streak->rounds > 0)", "if (false)",
                                                    "round_falls_short"),
    "flapping counts within a week": ("FLAPPING_WINDOW (7 * DAY)", "FLAPPING_WINDOW (70 * DAY)"),
    "flapping does not count across a reboot": (
        "gpu->presence.was_listed = gpu->presence.unbound = false;", "", "restore_gpu"),
    "flapping does not count across a pause": (
        "gpu->presence.was_listed = gpu->presence.unbound = false;", "", "inventory_resume"),
    "flapping counts only while the driver is up": (
        "if (inspection->driver.status == DRIVER_READY)", "if (true)", "update_missing_gpu"),
    "a job explains a hang or a crash": (
        "presence->access == ACCESS_BUSY", "false", "find_other_cause"),
    "a reset by a linked GPU explains it": (
        "if (hive_was_reset(node, gpu, started))", "if (false)"),
    "a problem of the host explains it": (
        "return presence->message;", "return NULL;", "find_other_cause"),
    "a hold does not explain it": (
        "presence->access == ACCESS_BUSY", "gpu_is_busy(gpu)", "find_other_cause"),
    "a pause leaves its cause unknown": ("!inspected || (", "("),
    "a worker that never starts is no strike": ("if (!round->has_started)", "if (false)"),
    "a worker that is killed is no strike": ("is_external_signal(number) ||", ""),
    "a whole reply counts however the worker ends": (
        "!end->garbled", "end->ending == ENDING_DONE"),
    "an unvalidated probe is advisory": (" & ~round->unvalidated", ""),
    # A card is its UUID.
    "a card is known at any address": ("pair_matching(&pairing, matches_by_uuid);\n"
                                       "pair_matching(&pairing, matches_in_place);\n"
                                       "pair_matching(&pairing, matches_by_last_address);", ""),
    "a card whose address is taken is missing": ("gpu->presence.displaced = true;", ""),
    "such a card is stored": ('BOOL("displaced", presence.displaced),', ""),
    "a known card makes up no number": ("found->is_arrival &= !is_member(old);", ""),
    "an unknown card in any slot makes up the number": ("replace_gone_cards(pairing, false);", ""),
    "fail in a pause reaches the card at the address": ("if (*slot->report)", "if (false)"),
    "fail in a pause spares the card that left": ("health_withdraw_slot_report(&gpu->health);", ""),
    "clear in a pause spares the card that left": ("if (gpu->before_clear)", "if (false)"),
    "a record finds its card by UUID": (
        "strcmp(gpu->identity.uuid, theirs->uuid) == 0", "true"),
    # A failure carries its retest.
    "each round of a failure is repeated": ("if (!health_has_failed_rounds(health))", "if (false)"),
    "retests are stored": (
        'LIST("retests", health.retests.list, health.retests.count, retest_record),', ""),
    "a burn's failure needs a burn": (
        "if (strike->burn.seconds > 0)", "if (false)", "retests_add_strike"),
    "that burn is as long": ("attempt->round->burn.seconds < retest->burn_seconds", "false"),
    "that burn passes the link": ("lacks_link(attempt->burn, retest->peer)", "false"),
    "slowness carries its figure": (
        "retests_add_slowness(&health->retests, &health->speed);", "{}"),
    # A pass is whole.
    "a round that leaves a probe out is no pass": (
        "!wrong && round_probes_left_out(round)", "false"),
    "a requested quick round stops a full one": (
        "gpu_round_delays_request(gpu) ||", "", "schedule_wants_round_stopped"),
    "a requested quick round goes before a full retry": (
        "!schedule_would_delay_request(schedule, retries->level)", "true"),
    # One gate, and one function of blame.
    "retries wait for a job": (
        "retries->beside_job ? WORK_MAY_SHARE : WORK_ALONE", "WORK_MAY_SHARE"),
    "a burn never shares a GPU": ("&& !(node->policy.burn_seconds > 0)", ""),
    "a job stops a burn": (
        "gpu->presence.inspections_with_job >= INSPECTIONS_TO_CONFIRM_JOB", "false"),
    "a burn's links wait for a job": (
        "if (work == WORK_LINKS) return find_job(node, gpu, why);",
        "if (work == WORK_LINKS) return false;"),
    "a job explains a link that hangs": ("if (!cause) {", "if (true) {", "link_test_diagnose"),
    "a record follows probes.advisory": (
        "decisive && is_advisory_by_settings(&node->settings, strike)", "false"),
    "software is not blamed if a like card passes": ("suspect && !peer ?", "suspect ?"),
    "a hold stays when the card is replaced": (
        "holds_add_all(&heir->schedule.holds, &slot->holds);", ""),
    "a wrong clock at boot ages nothing": ("&& started - stopped <= DAY", ""),
    "a pass keeps its age when the clock steps ahead": ("|| by_its_age - SECOND > then.wall", ""),
    "a pass keeps its age when the clock steps back": ("by_its_age < then.wall - SECOND ||", ""),
    "a pause ends by the steady clock": (
        "now.steady >= pause_end(&node->pause)",
        "now.steady >= pause_end(&node->pause) || (node->pause.active && "
        "now.wall - node->pause.since.wall > 2 * DAY)"),
    "a change is passed on only once it is stored": (
        "node->storing ? now.steady + SAVE_TIMEOUT : now.steady", "now.steady"),
    "the log of changes is stored": ("change_log_restore(&stored->changes, json)", "0"),
    "a change waits for the hook too": (
        "keep = for_hook - lost <= MAX_UNDELIVERED_CHANGES; lost += !keep;", ""),
    "a state is a change": (
        "changes_add_event(node, gpu, EVENT_STATE, verdict->message, now);", ""),
    "the hook hears that a retest has passed": ("add_end_of_retest(node, gpu, now);", "{}"),
    "the hook hears that a card has left or returned": ("published->withdrawn == is_watched", "0"),
    "what the hook was told is stored": ('BOOL("withdrawn", published.withdrawn),', ""),
    "lost verdicts are unknown": ("find_lost_verdicts(node, &verdict) ||", ""),
    "they stay lost over a restart": ("TEXT_SET(node->lost_verdicts, stored->lost_verdicts);", ""),
    "clear --all accepts their loss": ("node->lost_verdicts[0] = '\\0';", ""),
    "an excluded failure is named": ("decide_excluded_failure(node, gpu, &own)", "false"),
}


def close_reason_mutations():
    """Takes each close reason out of each kind's row."""
    text, = (text for text in SOURCES.values() if "#define FINDING_KINDS" in text)
    for start, kind, reasons in re.findall(r"(X\((\w+),.*, (?:true|false),) (.*)\)", text):
        for reason in reasons.split(" | "):
            yield f"{kind} is closed by {reason}", (
                f"{start} {reasons})", f"{start} {reasons.replace(reason, '0')})")


MUTATIONS = {**RULES, **dict(close_reason_mutations())}


def mutated(old, new, within=None):
    """The path and the new text of the one file that has `old`."""
    words = [token[0] for token in mutation.tokens(f"{old} {within or ''}")]
    paths = [path for path, text in SOURCES.items()
             if all(word in text for word in words) and mutation.find(text, old)
             and (not within or any(within in names for names, _, _ in mutation.definitions(text)))]
    if len(paths) != 1:
        raise LookupError(f"`{old}` stands in {len(paths)} files: {paths}")
    return paths[0], mutation.mutate(SOURCES[paths[0]], old, new, within)


def test_each_mutation_still_applies():
    assert len(MUTATIONS) >= 83
    stale = {}
    for rule, change in MUTATIONS.items():
        try:
            mutated(*change)
        except LookupError as error:
            stale[rule] = str(error)
    assert not stale, "\n".join(f"{rule}: {error}" for rule, error in stale.items())


def run_properties_with(path, text, tmp_path, program="properties"):
    """Links the property test with a changed source, or with the source of a changed header."""
    source = path.with_suffix(".c")
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / source).write_text(SOURCES[source])
    (tmp_path / path).write_text(text)
    link = run("ninja", "-t", "commands", "-s", f"tests/test_monitor_{program}", cwd=BUILD).stdout
    compiler, *arguments = shlex.split(link.split("&&")[1])
    # The mutant comes first, so the linker leaves the original in its library.
    run(compiler, "-D_GNU_SOURCE", f"-I{tmp_path}", f"-I{ROOT}", tmp_path / source, *arguments,
        "-w", "-o", tmp_path / "mutant", cwd=BUILD)
    return run(tmp_path / "mutant", check=False, env={**os.environ, "CMOCKA_TEST_ABORT": "1"})


@pytest.mark.long
@pytest.mark.parametrize("program", ["properties", "job_reports"])
def test_the_properties_hold_with_every_rule(tmp_path, program):
    path, _ = mutated(*next(iter(RULES.values())))
    assert run_properties_with(path, SOURCES[path], tmp_path, program).returncode == 0


@pytest.mark.long
@pytest.mark.parametrize("rule", MUTATIONS)
def test_the_properties_fail_without_the_rule(rule, tmp_path):
    program = "job_reports" if rule.startswith("JOB_WRONG_RESULT") else "properties"
    ended = run_properties_with(*mutated(*MUTATIONS[rule]), tmp_path, program)
    assert ended.returncode != 0
    assert re.search(r"seed \d+, at|!=", ended.stdout + ended.stderr), ended.stderr
