// Removes all that gpuvet has written to a cluster, for when it is uninstalled.
#pragma once

#include "cluster/kubernetes/api.h"

// Lifts our taints and rules on every node, and if `condition` is set removes the condition too.
// It goes on after a failure, and returns the last.
int lift_everywhere(const struct api *api, bool condition, char error[MESSAGE_SIZE]);
