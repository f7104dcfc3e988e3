// What a node takes from the machine that it runs on: its clock, boot, entropy and folder.
#pragma once

#include "monitor/node.h"

// A node with no GPUs yet. Returns NULL without memory.
struct node *node_new_local(const struct settings *settings);

// Makes the paths in a replay command hold from any folder.
void settings_make_paths_absolute(struct settings *settings);
