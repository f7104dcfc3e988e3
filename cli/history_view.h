// Prints the answer to a history query as text, with local times.
#pragma once

#include <jansson.h>

#include "history/query.h"

void view_history(const json_t *history, const struct history_query *query);

// An item of the timeline on two lines. The second may be empty.
struct item_text {
    const char *summary;
    char detail[3 * MESSAGE_SIZE];
};

void describe_timeline_item(const json_t *item, struct item_text *text);

// Why a round did not pass; empty if it did.
void describe_round(const json_t *round, char text[MESSAGE_SIZE]);
