#pragma once

// Makes the parents too, and returns 0 if it is there already. `folder` is shorter than PATH_MAX.
int folder_make(const char *folder);
