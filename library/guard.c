#include "library/guard.h"

#include <fenv.h>
#include <setjmp.h>

#include "probes/harness/plan.h"

static _Thread_local jmp_buf *way_out;

void host_out_of_memory(void) {
    longjmp(*way_out, 1);
}

bool run_guarded(void (*work)(void *), void *argument) {
    jmp_buf here, *const outer = way_out;
    volatile bool finished = false;
    fenv_t jobs_mode;
    fegetenv(&jobs_mode);
    fesetenv(FE_DFL_ENV);
    way_out = &here;
    if (setjmp(here) == 0) {
        work(argument);
        finished = true;
    }
    way_out = outer;
    fesetenv(&jobs_mode);
    return finished;
}
