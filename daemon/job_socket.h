// The socket on which jobs report the checks that they ran themselves. It takes datagrams, answers
// none, and is in a folder of its own so that a container can be given it and nothing else.
#pragma once

#include "daemon/context.h"

int job_socket_start(struct daemon *daemon);
void job_socket_stop(struct daemon *daemon);

// Opens or closes the socket as daemon.job_reports says. A failure goes into the node's `problems`.
void job_socket_apply_settings(struct daemon *daemon);

// Reads what has arrived, so that a job's last report comes before the command that releases it.
void job_socket_read(struct daemon *daemon);

// Call it whenever the node's verdicts have been brought up to date.
void job_socket_advance(struct daemon *daemon);
