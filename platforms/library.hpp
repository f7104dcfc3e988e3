// The vendor's own warp reductions, where the build has them: LibrarySums<T, Size>. The host finds
// their manner in the runtime header: LIBRARY_NAME, LIBRARY_SUMS_TO_ALL, and LIBRARY_PACKS_WARPS
// (whether a warp can hold several logical warps whose size is no power of two).
#pragma once

#include "platforms/select.h"

#include PLATFORM_HEADER(library.hpp)
