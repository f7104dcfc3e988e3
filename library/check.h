// One check inside a job. All but the first two of these need the GPU to be current: see
// platform_enter().
#pragma once

#include "library/checker.h"

// Forgets the last result, and starts a skipped one.
void check_reset(struct checker *checker);

// Makes the trial's wrong result the last result, and returns it. Returns NULL if there was none,
// or if it has been taken.
const struct gpuvet_result *check_take_trial_result(struct checker *checker);

// Runs a round, fills in the checker's result, and tells the daemon.
void check_run(struct checker *checker, const struct check_arguments *arguments);

bool check_is_busy(struct checker *checker);

// Gives the device its stream, memory and limits, and waits for the references and the job's own
// work. Returns false, with the reason in the checker's message, if no round can run.
bool check_begin(struct checker *checker, const struct check_arguments *arguments);

// For a trial, after check_begin(): runs one probe.
struct trial_message check_try_probe(struct checker *checker, enum probe_id id);
