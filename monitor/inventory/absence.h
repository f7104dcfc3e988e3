// Tracks GPUs that disappear and come back: closes `missing`, and opens `flapping`.
#pragma once

#include "monitor/node.h"

// For a GPU that a working driver no longer offers. `on_bus` is whether its card is still there.
void absence_note_gone(struct gpu *gpu, bool on_bus, struct moment now);

// For a GPU that an inspection has found, with any access but ACCESS_MISSING.
void absence_note_present(struct gpu *gpu, struct moment now);

// Forgets the dropouts of a card that has left its slot or been cleared.
void absence_forget(struct presence *presence);
