#include "library/guard.h"

#include <fenv.h>
#include <setjmp.h>

#include "probes/harness/plan.h"

static _Thread_local jmp_buf *way_out;

void host_out_of_memory(void) {
    longjmp(*way_out, 1);
}

static bool call_with_way_out(void (*work)(void *), void *argument) {
    jmp_buf here;
    way_out = &here;
    if (setjmp(here))
        return false;
    work(argument);
    return true; // NOLINT(clang-analyzer-core.StackAddressEscape): the caller resets `way_out`
}

bool run_guarded(void (*work)(void *), void *argument) {
    jmp_buf *const outer = way_out;
    fenv_t jobs_mode;
    fegetenv(&jobs_mode);
    fesetenv(FE_DFL_ENV);
    const bool finished = call_with_way_out(work, argument);
    fesetenv(&jobs_mode);
    way_out = outer;
    return finished;
}
