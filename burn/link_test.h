// The last part of a burn: one worker opens all of a platform's GPUs that have not failed, and
// copies between each pair. Functions with a `context`, which is the burn, are supervisor hooks.
#pragma once

#include "burn/state.h"
#include "monitor/workers/process_end.h"

// Fills in the request for that worker, or returns false if no GPU is waiting for the test.
bool link_test_begin(struct burn *burn, struct probe_request *request, struct moment now);

// Returns -EBADMSG for a message that is out of place.
int link_test_handle_message(void *context, const struct message *message);

// If the worker hung, crashed or had an error on a link, another worker will test the rest.
void link_test_handle_end(void *context, const struct process_end *end, struct moment now);

// Whether one of its GPUs must be given up, as to a job.
bool link_test_should_stop(const struct burn *burn);

// Blames such a link, unless the inspection after that worker's end shows another cause.
void link_test_diagnose(struct burn *burn, struct moment now);

// Sets each GPU's `end.blamed_for` to a link with one of these results, or to NULL.
void link_test_assign_blame(struct burn *burn, link_results results);

// Fails the GPUs that are blamed for a link that corrupted data or aborted its worker.
void link_test_fail_gpus(struct burn *burn, struct moment now);
