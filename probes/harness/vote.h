// Checks a test by majority vote: all units did the same work, so one that disagrees is wrong.
#pragma once

#include "probes/harness/batch.h"

// With fewer units than this, a vote cannot say which is wrong.
enum { LEAST_VOTERS = 3 };

// Sets the test's expected digests to those that most units gave, in this launch and earlier ones.
// If blocks differ and there is no majority, uses those of one block and returns false.
bool vote_on_digests(const struct launch *launch);
