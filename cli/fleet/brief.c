#include "cli/fleet/brief.h"

#include "cli/document.h"

enum { MAX_STEPS = 8 };

json_t *brief_text(const char *text) {
    char line[2 * MESSAGE_SIZE];
    TEXT_SET(line, text);
    return *line ? json_string(line) : json_null();
}

static void copy_text(json_t *to, const json_t *from, const char *key) {
    json_object_set_new(to, key, brief_text(text_at(from, key)));
}

// Copies what a node and a GPU both have. A state that we do not know becomes unknown.
static void copy_verdict(json_t *to, const json_t *from) {
    json_object_set_new(to, "state",
                        json_string(name_of(&verdict_state_names, (int)state_of(from))));
    copy_text(to, from, "reason");
    copy_text(to, from, "message");
    copy_text(to, from, "action");

    json_t *advice = json_array();
    EACH_IN (step, from, "advice")
        // A node's advice repeats the steps of its GPUs.
        if (length_at(step, "gpus") == 0 && json_array_size(advice) < MAX_STEPS)
            json_array_append_new(advice,
                                  json_pack("{so so}", "text", brief_text(text_at(step, "text")),
                                            "command", brief_text(text_at(step, "command"))));
    json_object_set_new(to, "advice", advice);
}

json_t *brief_of_node(const char *source, const json_t *status) {
    json_t *node = json_pack("{so}", "source", brief_text(source)), *gpus = json_array();
    copy_text(node, status, "host");
    copy_text(node, status, "version");
    copy_text(node, status, "time");
    json_object_set_new(node, "simulated", json_boolean(flag_at(status, "simulated")));
    copy_verdict(node, status);
    EACH_IN (gpu, status, "gpus") {
        json_t *brief = json_object();
        copy_text(brief, gpu, "id");
        copy_text(brief, gpu, "uuid");
        copy_text(brief, gpu, "serial");
        copy_text(brief, gpu, "model");
        copy_verdict(brief, gpu);
        json_array_append_new(gpus, brief);
    }
    json_object_set_new(node, "gpus", gpus);
    return node;
}

json_t *brief_name_gpu(const json_t *node, const json_t *gpu) {
    json_t *name = json_object();
    copy_text(name, node, "source");
    copy_text(name, node, "host");
    json_object_set_new(name, "gpu", brief_text(text_at(gpu, "id")));
    copy_text(name, gpu, "uuid");
    copy_text(name, gpu, "serial");
    copy_text(name, gpu, "model");
    return name;
}
