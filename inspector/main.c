// gpuvet-inspector: reports one platform's driver and GPUs, and exits. It is a program of its own
// because any driver call or sysfs read can block for ever, and it links no GPU runtime so that it
// sees GPUs whose worker cannot start.
#include <string.h>
#include <sysexits.h>

#include "common/log.h"
#include "platforms/host/holders.h"
#include "platforms/host/pci.h"
#include "platforms/inspect.h"

static void inspect(const struct inspect_request *request, struct platform_inspection *inspection) {
    static platform_inspector *const inspectors[PLATFORM_COUNT] = {
        [PLATFORM_AMD] = amd_inspect,
        [PLATFORM_NVIDIA] = nvidia_inspect,
        [PLATFORM_SIM] = sim_inspect,
    };
    inspectors[request->platform](request, inspection);
    holders_find_burns(request, inspection);
    for (int i = 0; i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        TEXT_SET(gpu->identity.driver, inspection->driver.version);
        // A simulated GPU's address may be that of some other device on the real bus.
        if (request->platform != PLATFORM_SIM || strcmp(request->sysfs, "/sys") != 0)
            gpu->telemetry.readings.iommu_translates =
                pci_iommu_translates(PCI_FOLDER(request->sysfs, gpu->identity.card));
    }
}

static void send_results(const struct platform_inspection *inspection) {
    message_send(MESSAGE_DRIVER, &inspection->driver);
    for (int i = 0; i < inspection->gpu_count; i++)
        message_send(MESSAGE_GPU, &inspection->gpus[i]);
    message_send(MESSAGE_END, &(struct end_message){.ending = ENDING_DONE});
}

int main(int argc, char **argv) {
    static struct inspect_request request;
    static struct platform_inspection inspection;

    if (argc != 2 || request_parse(&inspect_request_record, argv[1], &request) < 0) {
        log_error("Usage: gpuvet-inspector '{\"platform\": \"amd\", \"sysfs\": \"/sys\"}'. "
                  "gpuvet starts this program itself: try 'gpuvet list'.");
        return EX_USAGE;
    }
    if (!request.sysfs[0])
        TEXT_SET(request.sysfs, "/sys");
    const int error = message_channel_open();
    if (error < 0) {
        log_errno(error, "Cannot open standard output");
        return EX_IOERR;
    }
    inspect(&request, &inspection);
    send_results(&inspection);
    return EX_OK;
}
