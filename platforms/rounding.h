// IEEE 754's rounding modes, for the host and the kernels alike.
#pragma once

enum rounding { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP, ROUNDINGS };
