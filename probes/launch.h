// The trials that the launch and cooperative_launch probes share.
#pragma once

#include "probes/probe.h"

// An empty kernel, and one that gives back its argument.
void plan_add_plain_launches(struct plan *plan, bool cooperative);
