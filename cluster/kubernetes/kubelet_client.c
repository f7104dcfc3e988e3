#include "cluster/kubernetes/kubelet_client.h"

#include <errno.h>

#include "cluster/kubernetes/request.h"
#include "monitor/clock.h"

#define KUBELET_API "http://localhost/v1.PodResourcesLister/"

typedef json_t *list_parser(const uint8_t *body, size_t size, const struct known_gpus *gpus);

static json_t *ask_for_list(const char *socket, const char *url, list_parser *parse,
                            const struct known_gpus *gpus, char error[MESSAGE_SIZE]) {
    const struct request request = {.url = url, .socket = socket, .timeout = 10 * SECOND};
    CLEANUP(freep) char *reply = NULL;
    size_t size = 0;
    if (request_grpc(&request, &reply, &size, error) < 0)
        return NULL;
    json_t *list = parse((const uint8_t *)reply, size, gpus);
    if (!list)
        text_format(error, MESSAGE_SIZE, "%s: the answer is no list", socket);
    return list;
}

json_t *kubelet_list_pods(const char *socket, const struct known_gpus *gpus,
                          char error[MESSAGE_SIZE]) {
    return ask_for_list(socket, KUBELET_API "List", pods_parse, gpus, error);
}

int kubelet_offers_gpus(const char *socket, const struct known_gpus *gpus, bool *offers,
                        char error[MESSAGE_SIZE]) {
    json_auto_t *ids =
        ask_for_list(socket, KUBELET_API "GetAllocatableResources", allocatable_parse, gpus, error);
    *offers = json_array_size(ids) > 0;
    return ids ? 0 : -EIO;
}
