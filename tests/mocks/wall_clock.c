// Preloaded into a program, this sets its wall clock ahead by the seconds in the file that
// MOCK_CLOCK_FILE names. The file is read at each call, so a test can step the clock.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long read_offset(void) {
    char text[32] = "";
    const char *path = getenv("MOCK_CLOCK_FILE");
    const int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return 0;
    const ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    return length > 0 ? strtol(text, NULL, 10) : 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *time) {
    const long offset = clock == CLOCK_REALTIME ? read_offset() : 0;
    const int result = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += offset;
    return result;
}
