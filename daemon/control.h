// Queues control commands, applies them to the node, and answers each once it has taken effect.
#pragma once

#include "daemon/context.h"

int control_start(struct daemon *daemon);

void control_enqueue(struct daemon *daemon, const struct control *control,
                     struct http_request *request);

// Applies and answers the commands that no longer have to wait. Call it after store_save.
void control_advance(struct daemon *daemon);

void control_refuse_all(struct daemon *daemon);
