// Parses and validates the JSON body of a control request.
#pragma once

#include "http/api.h"

extern const struct names control_command_names;

// On bad input it returns -EINVAL and says why in `error`.
int control_parse(enum control_command command, const char *body, size_t size,
                  struct control *control, char error[MESSAGE_SIZE]);
