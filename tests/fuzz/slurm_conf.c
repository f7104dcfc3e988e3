// The input is slurm.conf, gres.conf and a written order at once.
#include <unistd.h>

#include "cluster/slurm/order.h"
#include "cluster/slurm/written_order.h"
#include "common/file.h"
#include "tests/fuzz/fuzz.h"

static void assert_usable(int result, const struct gpu_order *order, const char *error) {
    assert_explained(result, error);
    assert(result < 0 || (order->count > 0 && order->count <= MAX_GPUS));
    for (int32_t i = 0; result == 0 && i < order->count; i++)
        assert_clean(order->names[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = P_tmpdir "/gpuvet-fuzz-XXXXXX", path[PATH_MAX];
    const bool made = mkdtemp(folder);
    TEXT_FORMAT(path, "%s/gres.conf", folder);
    FILE *file = fopen(path, "we");
    assert(made && file);
    fwrite(data, 1, size, file);
    fclose(file);

    static const struct known_gpus known = {.sysfs = "/nowhere"};
    struct gres gres;
    struct gpu_order order = {0};
    char error[SETTINGS_ERROR_SIZE] = "";
    assert_usable(gres_read(path, "n1", &gres, error) ?: order_find(&gres, &known, &order, error),
                  &order, error);
    *error = '\0';
    assert_usable(written_order_read(path, &order, error), &order, error);
    unlink(path);
    rmdir(folder);
    return 0;
}
