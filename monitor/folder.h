// Creating a folder, as `mkdir -p` does.
#pragma once

// Returns 0 if it exists already. `folder` is shorter than PATH_MAX.
int folder_make(const char *folder);
