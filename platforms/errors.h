// Classifies the error codes of the CUDA and HIP runtimes by their cause. The two use the same
// numbers.
#pragma once

#include "common/protocol.h"

enum ending runtime_error_ending(int error);
