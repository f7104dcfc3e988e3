#include "platforms/nvidia/nvml_gpus.h"

bool nvml_inspect(const struct inspect_request *request, const struct pci_bus *bus,
                  struct platform_inspection *inspection, struct nvml_problem *problem) {
    (void)request;
    (void)bus;
    (void)inspection;
    *problem = (struct nvml_problem){
        ACCESS_UNSUPPORTED, "gpuvet was built without NVIDIA's nvml.h; install it (the package "
                            "cuda-nvml-dev or libnvidia-ml-dev) and build again"};
    return false;
}
