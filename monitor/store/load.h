// Fills a node from the verdict files, and decides what follows if they cannot be read.
#pragma once

#include "monitor/node.h"
#include "monitor/store/files.h"

// Returns the error of verdict_files_read or stored_restore. After any but -ENOENT, the node has
// `lost_verdicts` until `clear --all`, and the next write sets the files aside.
int stored_load(struct node *node, struct verdict_files *files, struct moment now);
