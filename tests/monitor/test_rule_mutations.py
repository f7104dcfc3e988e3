"""Takes each rule of the findings out in turn, and requires the property test to notice."""

import os
import re
import shlex

import pytest

from helpers.harness import BUILD, ROOT, run

KINDS = "findings/kinds.c"
RULES = {
    "a closed failure is owed": (
        "findings/findings.c", "findings_require_retest(findings, KIND_BIT(kind));", "{}"),
    "only its row closes a finding": (
        "findings/findings.c", "kind_is_closed_by(kind, closer)", "true"),
    "only clear closes what fail_on failed": (
        "findings/findings.c", "finding->escalated ? closer", "false ? closer"),
    "fail_on fails": ("findings/health_record.c", "findings_escalate(findings, fail_on);", ""),
    "ignore changes no state": ("findings/findings.c", "ignored & KIND_BIT(kind)", "ignored & 0"),
    "an advisory strike never fails": (
        "findings/health_record.c", "fail_on &= ~KIND_BIT(FINDING_INTERMITTENT);", "{}"),
    "one strike does not fail": ("findings/health_record.c", "+ 1 >= STRIKES_TO_FAIL", ">= 0"),
    "two strikes do": ("findings/health_record.c", "+ 1 >= STRIKES_TO_FAIL", "> MAX_STRIKES"),
    "one strike in the owed round does": (
        "findings/health_record.c", "is_retest_replay(health, strike->level, strike->seed)",
        "false"),
    "the owed round has the seed": (
        "schedule/schedule.c", "? plan->seed : owed.seed;", "? plan->seed : plan->seed;"),
    "the owed round is full": (
        "findings/health_record.c", "if (plan->level == LEVEL_FULL)", "if (true)"),
    "the owed round runs": (
        "schedule/schedule.c", "if (health_wants_retest(&gpu->health) && !", "if (0 && !"),
    "a strike pays nothing": (
        "schedule/conclusion.c", "schedule->retries.left > 0 && !schedule->retries.advisory", "0"),
    "a debt keeps the GPU failed": ("evaluate.c", "find_needed_retest(node, gpu, &verdict) ||", ""),
    "only force waives it": ("findings/health_record.c", "if (force) {", "if (true) {"),
    "a debt is stored": (
        "store/records.c", 'SET("owed", health.findings.needs_retest, finding_kind_names),', ""),
    "counts are stored": ("store/records.c", 'REAL("uncorrected_seen", uncorrected.seen),', ""),
    "a count that falls is no news": (
        "findings/telemetry.c", "fmax(reading - fmax(*seen, 0), 0)",
        "fabs(reading - fmax(*seen, 0))"),
    "a count starts again where it fell": (
        "findings/telemetry.c", "*seen = reading;", "*seen = fmax(*seen, reading);"),
    "a reading that is gone is no repair": (
        "findings/telemetry.c", "isnan(badness) ? ANSWER_UNREADABLE : ANSWER_GOOD", "ANSWER_GOOD"),
    "nor is another sensor's": (
        "findings/telemetry.c", "good && !(finding->witnesses & ~good)", "good"),
    "good minutes are unbroken": (
        "findings/telemetry.c", "finding->good_since = UNKNOWN;", "{}"),
    "they are ten": ("findings/telemetry.c", ">= 10 * MINUTE", ">= 9 * MINUTE"),
    "quiet hours are 24": ("findings/telemetry.c", "good_for >= DAY", "good_for >= HOUR"),
    "a cleared event stays cleared": (
        "findings/telemetry.c", "event_marks_clear(&counters->marks, findings, uptime);", ""),
    "an event that nobody has seen is not": (
        "findings/telemetry.c", "findings_failures(findings) ? uptime", "true ? uptime"),
    "a new card proves its slot": (
        "findings/health_record.c",
        "findings_require_retest(&heir->findings, KIND_BIT(FINDING_MISSING));", "{}"),
    "a round that is as slow pays nothing": (
        "findings/health_record.c", "else if (relapse(health))", "else if (false)"),
    "flapping takes a week at most": ("inventory/absence.c", "(7 * DAY)", "(70 * DAY)"),
    "flapping is not across a reboot": (
        "store/format.c", "gpu->presence.in_sight = gpu->presence.let_go = false;", ""),
    "flapping is not across a pause": (
        "inventory/inventory.c", "gpu->presence.in_sight = gpu->presence.let_go = false;", ""),
    "flapping needs its driver": (
        "inventory/inventory.c", "if (inspection->driver.status == DRIVER_READY)", "if (true)"),
    "a job explains a breakdown": ("workers/blame.c", "if (scene->busy)\n", "if (false)\n"),
    "so does a reset of the hive": ("workers/blame.c", "if (scene->hive_was_reset)", "if (false)"),
    "so does the host": ("workers/blame.c", "return scene->host_trouble;", "return NULL;"),
    "a hold does not": (
        "schedule/conclusion.c", "gpu->presence.access == ACCESS_BUSY", "gpu_is_busy(gpu)"),
    "a pause leaves a doubt": ("workers/blame.c", "!scene->inspected || (", "("),
    "a worker that never starts is the host's": (
        "workers/blame.c", "!round->has_started)", "false)"),
    "so is one that is killed": ("workers/blame.c", "was_ended_from_outside(end) ||", ""),
    "a whole reply stands": (
        "workers/blame.c", "end->fate != FATE_GARBLED", "end->fate == FATE_EXITED"),
    "an unproven probe is advisory": ("workers/probing.c", " & ~round->unproven", ""),
    "a hold outlasts its card": (
        "schedule/state.c", "holds_add_all(&heir->holds, &old->holds);", ""),
}


def closers():
    """Each way in which each kind is closed."""
    for row in re.findall(r"^ +RULE\(.*", (ROOT / "monitor" / KINDS).read_text(), re.M):
        for closer in re.findall(r"BY\(\w+\)", row):
            kind = re.search(r"\((\w+)", row)[1]
            yield f"{kind} is closed {closer}", (KINDS, row, row.replace(closer, "0"))


MUTATIONS = {**RULES, **dict(closers())}


def test_each_mutation_still_finds_its_rule():
    assert [rule for rule, (path, old, _) in MUTATIONS.items()
            if (ROOT / "monitor" / path).read_text().count(old) != 1] == []


def properties_with(path, old, new, tmp_path):
    (tmp_path / "mutant.c").write_text((ROOT / "monitor" / path).read_text().replace(old, new))
    link = run("ninja", "-t", "commands", "-s", "tests/test_monitor_properties", cwd=BUILD).stdout
    compiler, *arguments = shlex.split(link.split("&&")[1])
    # The linker takes nothing from a library that it has already.
    run(compiler, "-D_GNU_SOURCE", f"-I{ROOT}", tmp_path / "mutant.c", *arguments, "-w",
        "-o", tmp_path / "mutant", cwd=BUILD)
    return run(tmp_path / "mutant", check=False, env={**os.environ, "CMOCKA_TEST_ABORT": "1"})


@pytest.mark.long
def test_the_properties_hold_with_every_rule(tmp_path):
    assert properties_with(KINDS, "", "", tmp_path).returncode == 0


@pytest.mark.long
@pytest.mark.parametrize("rule", MUTATIONS)
def test_the_properties_fail_without_it(rule, tmp_path):
    ended = properties_with(*MUTATIONS[rule], tmp_path)
    assert ended.returncode != 0
    assert re.search(r"seed \d+, at|!=", ended.stdout + ended.stderr), ended.stderr
