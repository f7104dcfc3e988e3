// Builds the JSON that answers a history query.
#pragma once

#include "history/query.h"
#include "history/sql.h"

// Returns text to be freed, or NULL after an error in `sql`.
char *history_answer(struct sql *sql, const struct history_query *query);
