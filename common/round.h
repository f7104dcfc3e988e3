// What a probing worker finds in one round on one GPU.
#pragma once

#include "common/probe_list.h"
#include "common/record.h"
#include "common/text.h"

enum probe_id {
#define X(name) PROBE_##name,
    PROBE_LIST(X)
#undef X
        PROBE_COUNT
};

// A set of probes, a bit for each.
typedef int64_t probe_set;
#define PROBE_BIT(id) ((probe_set)1 << (id))
#define ALL_PROBES (PROBE_BIT(PROBE_COUNT) - 1)

// Seeds pass through JSON, whose readers keep 53 bits.
#define SEED_LIMIT ((int64_t)1 << 53)

enum { MAX_UNITS = 512 };

enum level { LEVEL_QUICK, LEVEL_FULL };

enum probe_result {
    RESULT_SKIPPED,
    RESULT_UNSUPPORTED,
    RESULT_ERROR,
    RESULT_TIMEOUT,
    RESULT_FAIL,
    RESULT_PASS,
};

// One wrong value, and where it came from.
struct evidence {
    char case_name[128];
    int32_t unit;
    char place[64]; // the unit on the chip: "SM 37", "die 1, shader engine 2, compute unit 5"
    int32_t lane;
    char expected[24]; // hexadecimal
    char actual[24];
};

struct probe_report {
    enum probe_id probe;
    enum probe_result result;
    int64_t cases;
    int64_t results_checked; // values that were checked, through digests, over all units
    int32_t units_covered;   // UNKNOWN where units cannot be told apart, or do not take part
    int32_t units_wrong;
    double seconds;
    double gpu_seconds;
    char message[MESSAGE_SIZE]; // for any result but a pass
    struct evidence evidence;   // for RESULT_FAIL
    bool advisory; // all units failed alike, and the probe is unvalidated on this architecture
    // Where a selftest flipped its bit; UNKNOWN if the probe's evidence is to name no place.
    int32_t planted_unit, planted_lane;
    bool stray; // a selftest failed on something other than its bit
};

struct unit_report {
    int32_t unit; // the hardware's own number; numbers may have gaps
    bool covered; // by every probe that measures coverage
    bool wrong;
    int64_t cycles; // for the same work as every other unit
};

enum rate_unit { RATE_BYTES, RATE_OPERATIONS };

// How fast something went, such as "memory" or "matrix_bfloat16". Rates compare only within one
// level, and none is measured beside a job.
struct rate {
    char name[24];
    enum rate_unit unit;
    double per_second;
    double amount; // in all
};

enum { MAX_RATES = 24 };

struct measurements {
    struct unit_report units[MAX_UNITS]; // those that ran anything, in order
    int32_t unit_count;
    bool units_confused; // units have distinct ids on this architecture, yet they did not here
    struct rate rates[MAX_RATES];
    int32_t rate_count;
};

extern const struct names probe_names, level_names, probe_result_names, rate_unit_names;
extern const struct record evidence_record, probe_report_record, unit_report_record, rate_record,
    measurements_record;
