// The input is a node's status and its history at once.
#include "cli/fleet/brief.h"
#include "cli/fleet/outliers.h"
#include "cli/fleet/suspects.h"
#include "cli/saved_status.h"
#include "common/json.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(fclosep) FILE *file = size > 0 ? fmemopen((void *)data, size, "r") : NULL;
    char error[MESSAGE_SIZE] = "it is empty";
    json_auto_t *status = file ? saved_status_parse(file, error) : NULL;
    assert_explained(status ? 0 : -1, error);
    if (!status)
        return 0;

    json_auto_t *node = brief_of_node("source", status);
    assert(length_at(node, "gpus") == length_at(status, "gpus"));
    CLEANUP(outliers_release) struct outliers outliers = {0};
    outliers_add_node(&outliers, node, status);
    json_auto_t *found = json_pack("{so}", "all", outliers_find(&outliers));
    assert(length_at(found, "all") <= length_at(status, "gpus"));
    suspects_add_node(json_object_get(found, "all"), node, status);
    EACH_IN (entry, found, "all")
        assert_clean(text_at(entry, "message"));
    return 0;
}
