#include "monitor/workers/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EXIT_NOT_LOADED = 127 }; // the same status as the dynamic loader uses

// Runs between fork and exec in a program with threads, so it only makes system calls.
_Noreturn static void exec_child(const struct program *program, pid_t parent, int input, int output,
                                 int errors) {
    setpgid(0, 0);
    // Die with the parent. Use SIGKILL, because nothing would be left to kill a child that ignored
    // SIGTERM.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    dup2(program->input ? input : open("/dev/null", O_RDONLY), STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    execv(program->path, (char *const[]){(char *)program->path, (char *)program->argument, NULL});
    const char *cause = strerrordesc_np(errno);
    _exit(write(STDERR_FILENO, cause, strlen(cause)) < 0 ? EXIT_FAILURE : EXIT_NOT_LOADED);
}

// Returns a descriptor of an in-memory file that holds `text`. A pipe is not used, since writing to
// it could block.
static int open_input(const char *text) {
    const int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text))
        return fd;
    close(fd);
    return -ENOMEM;
}

int32_t program_spawn(const struct program *program, int output, int errors) {
    const int input = program->input ? open_input(program->input) : -1;
    if (program->input && input < 0)
        return input;
    const pid_t parent = getpid(), child = fork();
    if (child == 0)
        exec_child(program, parent, input, output, errors);
    const int32_t result = child < 0 ? -errno : child;
    // The child also calls setpgid, but we may need to signal its process group before it has run.
    if (child > 0)
        setpgid(child, child);
    if (program->input)
        close(input);
    return result;
}
