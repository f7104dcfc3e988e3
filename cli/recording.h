// `--record`: tells the daemon of the failures that `run` or `burn` found, and of burns that
// passed.
#pragma once

#include "cli/client.h"

struct recording {
    struct client client;
    bool has_record; // the burn has --expect
    json_t *sent;    // has a key for each failure that the daemon has taken
};

struct recording recording_new(const struct options *options, const struct settings *settings);
void recording_release(struct recording *recording);

// For a burn that is under way: sends the new failures in a status document, quickly and silently.
// `context` is a recording. Returns whether the daemon has them all.
bool recording_send_failures(void *context, const json_t *status);

// Sends all that is left, and warns of what cannot be sent.
void recording_finish(struct recording *recording, const json_t *status);
