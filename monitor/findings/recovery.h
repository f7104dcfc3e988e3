// Findings whose readings are good again. They stay open for a while, in case the fault returns.
#pragma once

#include "monitor/findings/findings.h"

// How long the readings must stay good before a finding of this kind closes by itself, or NEVER.
int64_t recovery_period(enum finding_kind kind);

// How much of that period is left. UNKNOWN if the readings are not good, or if only `clear` closes
// the finding.
int64_t recovery_time_left(const struct finding *finding, struct moment now);

// For a finding whose readings are all good now. Puts its message in the past tense, stops asking
// for a repair, and closes it once they have been good for long enough.
void recovery_note_good_readings(struct findings *findings, struct finding *finding,
                                 struct moment now);
