// A burn as it runs, redrawn in place on standard error.
#pragma once

#include "burn/state.h"

struct live_view {
    int lines; // how many of its lines are on the screen
    int64_t drawn_at;
};

// `context` is the view.
void live_view_draw(void *context, const struct burn *burn);
void live_view_erase(struct live_view *view);
