// `gpuvet kubernetes`. It is a module of its own, so that other commands need not load libcurl.
#pragma once

#include "cluster/kubernetes/agent_options.h"
#include "monitor/settings.h"

#define KUBERNETES_MODULE "gpuvet-kubernetes.so"

// Runs until SIGTERM or SIGINT, which end the process. Returns an exit status if it cannot start,
// and after `lift`.
int agent_run(const struct agent_options *options, const struct settings *settings);
