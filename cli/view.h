// The parts of a status document, as the commands show them.
#pragma once

#include "cli/document.h"
#include "cli/terminal.h"
#include "monitor/phrase.h"

enum { ID_WIDTH = 13 };

enum view {
    VIEW_ROUND, // what `gpuvet run` just found
    VIEW_BURN,
    VIEW_VERDICT, // what the daemon knows
};

// The verdict, a row for each GPU, and then what is wrong and what to do about it.
void view_status(const json_t *status, enum view view, bool with_probes);

// Its parts before and after the rows.
void view_headline(const json_t *status);
void view_stories(const json_t *status, enum view view);

// Each of these prints nothing if it has nothing to say.
void view_simulated(const json_t *status);
void view_problems(const json_t *status);
void view_pause(const json_t *status);
void view_evidence(const json_t *evidence);
void view_probes(const json_t *gpu);

// "shuffle_xor, double, tile 16: unit 37 (SM 37), lane 12 returned 0x1f80, not 0x1f00"
void describe_evidence(const json_t *evidence, char text[MESSAGE_SIZE]);

// The ids of the GPUs named, or how many they are, continuing the line.
void view_named_gpus(const json_t *status, const struct gpu_names *names);

// For a state, a probe's result or a round's outcome.
enum colour colour_of(const char *word);
