// Which GPUs a runtime shows. Inherited variables would filter one another's results.
#pragma once

// Drops every vendor's visibility variable, then sets `variable` to `selector`.
void visibility_restrict(const char *variable, const char *selector);
