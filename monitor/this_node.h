// Creates a node from this machine's clock, boot id, entropy and working directory.
#pragma once

#include "monitor/node.h"

// A node with no GPUs yet. Returns NULL without memory.
struct node *node_new_local(const struct settings *settings);

// The printed command that replays a round includes these paths, and must work from any folder.
void settings_make_paths_absolute(struct settings *settings);
