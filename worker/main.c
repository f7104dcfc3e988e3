// gpuvet-worker-PLATFORM: runs one round or burn on one GPU, or tries the links of several.

#include <sysexits.h>
#include <unistd.h>

#include "common/log.h"
#include "worker/burn/burn.h"
#include "worker/burn/links.h"
#include "worker/round.h"

int main(int argc, char **argv) {
    static struct probe_request request;
    if (argc == 2 && request_is_of_other_release(argv[1])) {
        log_error("gpuvet has been upgraded; restart gpuvetd");
        return 127; // like a missing library: no release blames the GPU for 127
    }
    if (argc != 2 || request_parse(&probe_request_record, argv[1], &request) < 0 ||
        request.seed == UNKNOWN || request.probes == UNKNOWN) {
        log_error("this program is started by gpuvetd and gpuvet; try `gpuvet run`");
        return EX_USAGE;
    }
    const int error = message_channel_open();
    if (error < 0) {
        log_errno(error, "cannot use standard output");
        return EX_IOERR;
    }

    message_send(MESSAGE_STARTED, NULL);
    struct end_message end;
    if (request.peer_count > 0)
        links_run(&request, &end);
    else if (request.burn_seconds > 0)
        burn_run(&request, &end);
    else
        round_run(&request, &end);
    message_send(MESSAGE_END, &end);
    // A runtime's own exit code has hung, and crashed, after cooperative launches.
    _exit(EXIT_SUCCESS);
}
