#include "worker/round.h"

#include <pthread.h>

#include "probes/harness/expect.h"
#include "worker/gpu.h"

// `prepare` runs on another thread while the context is created, which takes far longer.
bool round_open(struct round_context *round, const struct probe_request *request,
                void *(*prepare)(void *), void *argument) {
    round_begin(round, request);
    if (!worker_find_gpu(&round->device, request))
        return false;

    pthread_t preparer;
    const bool threaded = pthread_create(&preparer, NULL, prepare, argument) == 0;
    const bool opened = device_open(&round->device);
    if (threaded)
        pthread_join(preparer, NULL);
    else
        prepare(argument);
    if (opened)
        worker_describe_gpu(&round->device);
    return opened;
}

void round_send_measurements(struct round_context *round) {
    unit_log_report(&round->unit_log, &round->measurements);
    if (!unit_log_has_valid_ids(&round->unit_log, round->device.traits.units)) {
        round->measurements.unit_count = 0;
        round->measurements.units_confused =
            round->unit_log.discovery_done && round->device.traits.platform.names_units;
    }
    message_send(MESSAGE_MEASUREMENTS, &round->measurements);
}

struct single_round {
    struct round_context round;
    struct plan plans[PROBE_COUNT];
};

static void *prepare_plans(void *argument) {
    struct single_round *single = argument;
    const struct round_context *round = &single->round;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        if (round->request->probes & PROBE_BIT(id)) {
            round_plan(round->request, &round->device, id, &single->plans[id]);
            expect_plan(&single->plans[id]);
        }
    return NULL;
}

void round_run(const struct probe_request *request, struct end_message *end) {
    static struct single_round single; // lasts until exit, as its GPU context does
    struct round_context *round = &single.round;
    if (round_open(round, request, prepare_plans, &single)) {
        for (enum probe_id id = 0; id < PROBE_COUNT && !round->device.failed; id++) {
            if (!(request->probes & PROBE_BIT(id)))
                continue;
            const struct probe_report report = round_run_probe(round, id, &single.plans[id]);
            message_send(MESSAGE_PROBE, &report);
            // Send the list of wrong units now, in case a later probe hangs.
            if (report.result == RESULT_FAIL)
                round_send_measurements(round);
        }
        round_send_measurements(round);
    }
    *end = worker_ending(&round->device);
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        plan_clear(&single.plans[id]);
}
