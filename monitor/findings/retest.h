// The rounds that a GPU must pass after a failure is closed, before it returns to service. A
// failure from a round needs that round again, with its seed; any other needs a full round.
#pragma once

#include "monitor/findings/health_record.h"

// Whether the GPU needs a retest, and has no open failure that would make one pointless.
bool health_wants_retest(const struct health_record *health);

// The level and seed of the next retest. The seed is UNKNOWN if any will do.
struct replay health_next_retest(const struct health_record *health);

// Counts a round that has probed the GPU as a retest if it qualifies, and returns whether it did.
// `shortfall` says what the round lacked, or is empty.
bool health_try_retest(struct health_record *health, const struct round *round,
                       char shortfall[MESSAGE_SIZE]);
