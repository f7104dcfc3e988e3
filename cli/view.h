// Prints the parts of a status document that several commands show.
#pragma once

#include "cli/document.h"
#include "cli/terminal.h"
#include "monitor/phrase.h"

enum { ID_WIDTH = 13 };

enum status_source {
    SOURCE_LOCAL, // `gpuvet run` or `gpuvet burn` has just made the document
    SOURCE_DAEMON,
};

// The verdict, a row for each GPU, and then what is wrong and what to do about it.
void view_status(const json_t *status, enum status_source source, bool with_probes);

// The parts of view_status that come before and after the rows.
void view_headline(const json_t *status);
void view_troubles(const json_t *status, enum status_source source);

// Each of these prints nothing if it has nothing to say.
void view_simulated(const json_t *status);
void view_problems(const json_t *status);
void view_pause(const json_t *status);
void view_evidence(const json_t *evidence);
void view_probes(const json_t *gpu);
void view_node_advice(const json_t *status);
void view_finding_end(const json_t *finding);

// One step of an `advice` list: its words, and its command on a line of its own.
void view_advice_step(const json_t *step, bool first);

// "shuffle_xor, double, tile 16: unit 37 (SM 37), lane 12 returned 0x1f80, not 0x1f00"
void describe_evidence(const json_t *evidence, char text[MESSAGE_SIZE]);

// Continues the line with the ids of the GPUs named, or with "every GPU".
void view_named_gpus(const json_t *status, const struct gpu_names *names);

// For a state, a probe's result or a round's outcome.
enum colour colour_of(const char *word);
