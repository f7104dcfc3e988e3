// The input is "key=value", as it is after libmicrohttpd has unescaped it.
#include "http/parse.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const int64_t now = INT64_C(1800000000) * 1000000;
    CLEANUP(freep) char *text = fuzz_text(data, size);
    char *value = text;
    const char *key = strsep(&value, "=");

    struct history_query query = {.limit = DEFAULT_HISTORY_LIMIT};
    char error[MESSAGE_SIZE] = "";
    const int result = history_query_set(&query, key, value, now, error);
    assert_explained(result, error);
    assert(result < 0 || (query.limit >= 0 && query.limit <= MAX_HISTORY_LIMIT));
    assert_clean(query.gpu);
    return 0;
}
