#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/document.h"
#include "cli/terminal.h"
#include "cluster/slurm/installation.h"
#include "cluster/slurm/order.h"
#include "cluster/slurm/written_order.h"
#include "common/log.h"

// A Prolog or an Epilog is waiting.
#define DAEMON_TIMEOUT (2 * SECOND)

static void ask_for_gpus(const struct settings *settings, struct known_gpus *known) {
    struct client client = {.socket = settings->socket, .timeout = DAEMON_TIMEOUT};
    json_auto_t *status = client_verdicts(&client);
    known->sysfs = settings->sysfs;
    EACH_IN (gpu, status, "gpus") {
        const int platform = name_find(&platform_names, text_at(gpu, "platform"));
        if (platform < 0 || known->count == MAX_GPUS)
            continue;
        struct gpu_identity *identity = &known->gpus[known->count++];
        identity->platform = (enum platform)platform;
        TEXT_SET(identity->id, text_at(gpu, "id"));
        TEXT_SET(identity->device, text_at(gpu, "device"));
    }
}

static void find_node_name(char name[HOSTLIST_NAME_SIZE]) {
    text_format(name, HOSTLIST_NAME_SIZE, "%s", getenv("SLURMD_NODENAME") ?: "");
    if (!*name && gethostname(name, HOSTLIST_NAME_SIZE) == 0)
        name[strcspn(name, ".")] = '\0';
}

static int work_out_order(const struct settings *settings, struct gpu_order *order, char *error) {
    char conf[PATH_MAX], node[HOSTLIST_NAME_SIZE];
    if (!installation_find_conf(conf))
        return REFUSE(error, "there is no slurm.conf; set SLURM_CONF in /etc/gpuvet/slurm.env");
    find_node_name(node);
    struct gres gres;
    if (gres_read(conf, node, &gres, error) < 0)
        return -EINVAL;
    struct known_gpus known = {0};
    ask_for_gpus(settings, &known);
    return order_find(&gres, &known, order, error);
}

static int print_order(const struct options *options, const struct settings *settings) {
    if (options->operand_count != 1 || strcmp(options->operands[0], "order") != 0) {
        log_error("the only command for Slurm is `gpuvet slurm order`");
        return EX_USAGE;
    }
    struct gpu_order order;
    char error[SETTINGS_ERROR_SIZE];
    if ((GIVEN(options, FROM) ? written_order_read(options->from, &order, error)
                              : work_out_order(settings, &order, error)) < 0) {
        log_error("%s", error);
        return EXIT_FAILURE;
    }

    json_auto_t *document = json_pack("{si s[]}", "schema", 1, "order");
    for (int32_t i = 0; i < order.count; i++) {
        json_array_append_new(json_object_get(document, "order"), json_string(order.names[i]));
        if (!GIVEN(options, JSON))
            puts(order.names[i]);
    }
    if (GIVEN(options, JSON))
        print_json(document);
    return EXIT_SUCCESS;
}

const struct command slurm_command = {
    .name = "slurm",
    .operands = "order",
    .summary = "Print the GPUs in the order in which Slurm numbers them",
    .options = {WITH(FROM), WITH(JSON)},
    .run = print_order,
};
