// faultsim CIRCUIT.aag VECTORS [-u UNDETECTABLE] [-o COUNTS] [-n DETECTIONS] [-r RESPONSES]
//                 [-f]
//
// Stuck-at and transition fault coverage of a combinational circuit in ASCII AIGER, whose gates
// stand in topological order. VECTORS ("-" for stdin) has (inputs + 7) / 8 bytes for each vector,
// with the first input in the lowest bit. RESPONSES gets the faultless outputs in the same form.
//
// Faults are not collapsed: they lie on every input, and on all three pins of every gate. Fault
// 6·node + 2·pin + v is pin 0, 1 (inputs) or 2 (output) stuck at v. Its transition fault is that
// pin being slow to leave v: it was v in the vector before, and being stuck at v shows now.
// UNDETECTABLE lists faults, one number a line, that are left out of both kinds. A fault is dropped
// after DETECTIONS (100). COUNTS gets a line for each fault: its number, then for either kind how
// often it was detected and by which vector first (from 1; 0 for never).
//
// With -f, the outputs are also folded in groups, as kernels fold their results. It counts the
// groups in which a fault's errors cancel, and the faults whose errors do so in every group.

#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/grading/fold.h"

enum { WORDS = 16, PATTERNS = 64 * WORDS, OUTPUT_PIN = 2, NODE_FAULTS = 6 };
enum { BLOCK_VECTORS = PATTERNS - BUNDLE_GROUP }; // whole groups, and room for the vector before
enum kind { STUCK, TRANSITION, KINDS };

// A bit for each pattern of a block. Pattern 0 repeats the last of the block before.
typedef uint64_t bits __attribute__((vector_size(8 * WORDS), aligned(32)));

struct node {
    unsigned in[2]; // literals: twice a node, plus 1 if inverted
    unsigned *readers, reader_count;
    bool is_output;
    unsigned live; // faults not yet dropped, here and in the gates that only this one reads
};

struct fault {
    bool counts;
    unsigned detections[KINDS];
    uint64_t first[KINDS];
    struct fold_tally folds[KINDS];
};

// A fault that reaches the root of its fanout-free region in some patterns.
struct arrival {
    bits patterns;
    unsigned fault;
    enum kind kind;
};

static unsigned node_count, input_count, output_count, *outputs, enough = 100;
static struct node *nodes;
static struct fault *faults;
static struct arrival *arrivals;
static bits *values, *saved;
static unsigned *changed, arrival_count;
static bool folding;
static uint64_t results[PATTERNS], errors[PATTERNS]; // each pattern's outputs, if folding
static uint64_t *pending; // a bit for each gate that must be evaluated again

static void require(bool condition, const char *complaint) {
    if (!condition)
        errx(1, "%s", complaint);
}

static void *zeroed(size_t count, size_t size) {
    void *memory = aligned_alloc(64, (count * size / 64 + 1) * 64);
    require(memory, "out of memory");
    return memset(memory, 0, count * size);
}

static FILE *opened(const char *path, const char *mode) {
    FILE *file = strcmp(path, "-") ? fopen(path, mode) : *mode == 'r' ? stdin : stdout;
    if (!file)
        err(1, "%s", path);
    return file;
}

// Returns false at the end of the file.
static bool read_number(FILE *file, unsigned *number) {
    char word[12], *end;
    if (fscanf(file, "%11s", word) != 1)
        return false;
    const unsigned long value = strtoul(word, &end, 10);
    if (*end || value > UINT32_MAX)
        errx(1, "'%s' is not a number", word);
    *number = (unsigned)value;
    return true;
}

static unsigned read_literal(FILE *file, unsigned nodes_known) {
    unsigned literal;
    require(read_number(file, &literal) && literal / 2 < nodes_known, "bad literal");
    return literal;
}

static void read_circuit(FILE *file) {
    unsigned last, latches, gates;
    char format[5];
    require(fscanf(file, "%4s", format) == 1 && strcmp(format, "aag") == 0 &&
                read_number(file, &last) && read_number(file, &input_count) &&
                read_number(file, &latches) && read_number(file, &output_count) &&
                read_number(file, &gates) && latches == 0 && input_count > 0 && last < 1U << 28 &&
                last == (uint64_t)input_count + gates,
            "not a combinational ASCII AIGER file");
    node_count = last + 1;
    nodes = zeroed(node_count, sizeof *nodes);
    outputs = zeroed(output_count, sizeof *outputs);
    for (unsigned n = 1; n <= input_count; n++)
        require(read_literal(file, node_count) == 2 * n, "inputs out of order");
    for (unsigned i = 0; i < output_count; i++)
        nodes[(outputs[i] = read_literal(file, node_count)) / 2].is_output = true;
    for (unsigned n = input_count + 1; n < node_count; n++) {
        require(read_literal(file, node_count) == 2 * n, "gates out of order");
        for (int pin = 0; pin < 2; pin++) {
            struct node *from = &nodes[(nodes[n].in[pin] = read_literal(file, n)) / 2];
            from->readers = realloc(from->readers, (from->reader_count + 1) * sizeof n);
            require(from->readers, "out of memory");
            from->readers[from->reader_count++] = n;
        }
    }
}

#define VALUE(literal) (values[(literal) / 2] ^ -(uint64_t)((literal)&1))
#define EVALUATE(n) (VALUE(nodes[n].in[0]) & VALUE(nodes[n].in[1]))

static inline bool any(const bits *patterns) {
    uint64_t all = 0;
    for (int w = 0; w < WORDS; w++)
        all |= (*patterns)[w];
    return all;
}

static bool is_root(unsigned n) {
    return nodes[n].is_output || nodes[n].reader_count != 1;
}

static void add_live(unsigned n, int change) {
    for (nodes[n].live += change; !is_root(n); nodes[n].live += change)
        n = nodes[n].readers[0];
}

static bool is_live(unsigned fault, enum kind kind) {
    return faults[fault].counts && faults[fault].detections[kind] < enough;
}

// `path` is where a change of the pin would reach the root.
static void excite(unsigned n, unsigned pin, const bits *path) {
    for (unsigned v = 0; v < 2; v++) {
        const unsigned fault = NODE_FAULTS * n + 2 * pin + v;
        if (!is_live(fault, TRANSITION)) // it never has more detections than the other kind
            continue;
        const bits wrong = VALUE((pin == OUTPUT_PIN ? 2 * n : nodes[n].in[pin]) ^ v);
        bits patterns = wrong & *path;
        if (!any(&patterns))
            continue;
        if (is_live(fault, STUCK))
            arrivals[arrival_count++] = (struct arrival){patterns, fault, STUCK};
        for (int w = 0; w < WORDS; w++)
            patterns[w] &= ~(wrong[w] << 1 | (w ? wrong[w - 1] >> 63 : 0));
        arrivals[arrival_count++] = (struct arrival){patterns, fault, TRANSITION};
    }
}

static void trace_region(unsigned n, const bits *path) {
    excite(n, OUTPUT_PIN, path);
    for (unsigned pin = 0; pin < 2 && n > input_count; pin++) {
        const bits further = *path & VALUE(nodes[n].in[!pin]);
        const unsigned from = nodes[n].in[pin] / 2;
        excite(n, pin, &further);
        if (!is_root(from) && nodes[from].live && any(&further))
            trace_region(from, &further);
    }
}

static uint64_t outputs_in(unsigned pattern) {
    uint64_t word = 0;
    for (unsigned i = 0; i < output_count; i++)
        word |= ((values[outputs[i] / 2][pattern / 64] >> pattern % 64 ^ outputs[i]) & 1) << i;
    return word;
}

static void note_errors(const bits *seen) {
    for (int w = 0; w < WORDS; w++)
        for (uint64_t left = (*seen)[w]; left; left &= left - 1) {
            const unsigned pattern = 64 * w + __builtin_ctzll(left);
            errors[pattern] = outputs_in(pattern) ^ results[pattern];
        }
}

static void tally_folds(struct fold_tally *tally, const bits *hits) {
    const unsigned words = (output_count + 31) / 32, size = BUNDLE_GROUP / words;
    for (unsigned first = 1; first <= BLOCK_VECTORS; first += size) {
        uint32_t wrong = 0;
        for (unsigned i = 0; i < size; i++)
            wrong |= ((*hits)[(first + i) / 64] >> (first + i) % 64 & 1) << i;
        if (!wrong)
            continue;
        tally->wrong++;
        tally->cancelled += fold_group(results + first, errors + first, wrong, words) ==
                            fold_group(results + first, errors + first, 0, words);
    }
}

// Inverts `root` in `patterns`, and keeps those of them in which an output changes.
static void observe(unsigned root, bits *patterns) {
    bits seen = {0};
    unsigned count = 0;
    pending[root / 64] = 1ULL << root % 64;
    for (unsigned w = root / 64; w <= node_count / 64; w++)
        while (pending[w]) {
            const unsigned n = 64 * w + __builtin_ctzll(pending[w]);
            pending[w] &= pending[w] - 1;
            const bits difference = n == root ? *patterns : EVALUATE(n) ^ values[n];
            if (!any(&difference))
                continue;
            saved[count] = values[n];
            changed[count++] = n;
            values[n] ^= difference;
            if (nodes[n].is_output)
                seen |= difference;
            for (unsigned i = 0; i < nodes[n].reader_count; i++)
                pending[nodes[n].readers[i] / 64] |= 1ULL << nodes[n].readers[i] % 64;
        }
    if (folding)
        note_errors(&seen);
    while (count--)
        values[changed[count]] = saved[count];
    *patterns = seen;
}

static void credit(const struct arrival *arrival, const bits *seen, uint64_t vectors_before) {
    struct fault *fault = &faults[arrival->fault];
    for (int w = 0; w < WORDS; w++) {
        const uint64_t hits = arrival->patterns[w] & (*seen)[w];
        if (hits && !fault->first[arrival->kind])
            fault->first[arrival->kind] = vectors_before + 64 * w + __builtin_ctzll(hits);
        fault->detections[arrival->kind] += __builtin_popcountll(hits);
    }
    const bits hits = arrival->patterns & *seen;
    if (folding && any(&hits))
        tally_folds(&fault->folds[arrival->kind], &hits);
    if (arrival->kind == TRANSITION && !is_live(arrival->fault, TRANSITION))
        add_live(arrival->fault / NODE_FAULTS, -1);
}

// `block` holds the vector before, and then `count` new ones.
static void simulate(const uint8_t *block, unsigned count, uint64_t vectors_before) {
    const unsigned size = (input_count + 7) / 8;
    for (unsigned i = 0; i < input_count; i += 8)
        for (unsigned p = 0; p < PATTERNS; p += 8) {
            uint64_t square = 0;
            for (unsigned k = 0; k < 8; k++)
                square |= (uint64_t)block[(p + k) * size + i / 8] << 8 * k;
            for (unsigned k = 0; k < 8 && i + k < input_count; k++) // gathers bit k of each byte
                ((uint8_t *)&values[1 + i + k])[p / 8] =
                    (square >> k & 0x0101010101010101) * 0x0102040810204080 >> 56;
        }
    for (unsigned n = input_count + 1; n < node_count; n++)
        values[n] = EVALUATE(n);
    bits fresh = {0};
    for (unsigned p = 1; p <= count; p++) {
        fresh[p / 64] |= 1ULL << p % 64;
        results[p] = folding ? outputs_in(p) : 0;
    }
    for (unsigned n = 1; n < node_count; n++) {
        if (!nodes[n].live || !is_root(n))
            continue;
        arrival_count = 0;
        trace_region(n, &fresh);
        bits seen = {0};
        for (unsigned i = 0; i < arrival_count; i++)
            seen |= arrivals[i].patterns;
        if (any(&seen))
            observe(n, &seen);
        for (unsigned i = 0; i < arrival_count && any(&seen); i++)
            credit(&arrivals[i], &seen, vectors_before);
    }
}

static void write_responses(FILE *file, unsigned count) {
    for (unsigned p = 1; p <= count; p++)
        for (unsigned i = 0, byte = 0; i < output_count; i++) {
            const unsigned bit = (values[outputs[i] / 2][p / 64] >> p % 64 ^ outputs[i]) & 1;
            byte = i % 8 ? byte | bit << i % 8 : bit;
            if (i % 8 == 7 || i == output_count - 1)
                putc(byte, file);
        }
}

static void print_share(enum kind kind, uint64_t vectors, unsigned detections) {
    unsigned all = 0, found = 0;
    for (const struct fault *f = faults; f < faults + NODE_FAULTS * node_count; f++) {
        all += f->counts;
        found += f->detections[kind] >= detections && f->first[kind] <= vectors;
    }
    printf("  %s %8.3f%% (%6u of %u left)", kind == STUCK ? "stuck-at" : "transition",
           100.0 * found / all, all - found, all);
}

static void print_row(const char *label, uint64_t number, uint64_t vectors, unsigned detections) {
    printf("%10llu %-10s", (unsigned long long)number, label);
    print_share(STUCK, vectors, detections);
    print_share(TRANSITION, vectors, detections);
    printf("\n");
}

static void print_folds(enum kind kind) {
    struct fold_tally all = {0};
    unsigned hidden = 0;
    for (const struct fault *f = faults; f < faults + NODE_FAULTS * node_count; f++) {
        all.wrong += f->folds[kind].wrong;
        all.cancelled += f->folds[kind].cancelled;
        hidden += f->folds[kind].wrong > 0 && f->folds[kind].cancelled == f->folds[kind].wrong;
    }
    printf("fold of %s faults: %llu of %llu wrong groups cancel, and hide %u faults\n",
           kind == STUCK ? "stuck-at" : "transition", (unsigned long long)all.cancelled,
           (unsigned long long)all.wrong, hidden);
}

int main(int argc, char **argv) {
    FILE *undetectable = NULL, *counts = NULL, *responses = NULL;
    for (int option; (option = getopt(argc, argv, "u:o:n:r:f")) != -1;) {
        require(option != '?', "see the top of faultsim.c for usage");
        if (option == 'f')
            folding = true;
        else if (option == 'n')
            require((enough = strtoul(optarg, NULL, 10)) > 0, "DETECTIONS must be above 0");
        else if (option == 'u')
            undetectable = opened(optarg, "r");
        else
            *(option == 'o' ? &counts : &responses) = opened(optarg, "w");
    }
    require(argc - optind == 2, "give a circuit and vectors");
    read_circuit(opened(argv[optind], "r"));
    require(!folding || output_count == 32 || output_count == 64, "-f needs 32 or 64 outputs");
    const unsigned fault_count = NODE_FAULTS * node_count, size = (input_count + 7) / 8;
    faults = zeroed(fault_count, sizeof *faults);
    arrivals = zeroed(KINDS * fault_count, sizeof *arrivals);
    values = zeroed(node_count, sizeof *values);
    saved = zeroed(node_count, sizeof *saved);
    changed = zeroed(node_count, sizeof *changed);
    pending = zeroed(node_count / 64 + 1, sizeof *pending);
    for (unsigned f = NODE_FAULTS; f < fault_count; f++)
        faults[f].counts = f / NODE_FAULTS > input_count || f % NODE_FAULTS / 2 == OUTPUT_PIN;
    for (unsigned f; undetectable && read_number(undetectable, &f); faults[f].counts = false)
        require(f < fault_count, "no such fault");
    for (unsigned f = 0; f < fault_count; f++)
        add_live(f / NODE_FAULTS, faults[f].counts);

    FILE *file = opened(argv[optind + 1], "r");
    uint8_t *block = zeroed(PATTERNS, size);
    uint64_t total = 0;
    for (unsigned count; (count = fread(block + size, size, BLOCK_VECTORS, file)); total += count) {
        if (total == 0) // nothing changes before the first vector
            memcpy(block, block + size, size);
        simulate(block, count, total);
        if (responses)
            write_responses(responses, count);
        memcpy(block, block + count * size, size);
    }
    free(block);
    for (uint64_t vectors = 10; vectors < total; vectors *= 10)
        print_row("vectors", vectors, vectors, 1);
    print_row("vectors", total, total, 1);
    for (unsigned n = 1; n <= enough; n *= 10)
        print_row("detections", n, total, n);
    for (enum kind kind = STUCK; folding && kind < KINDS; kind++)
        print_folds(kind);
    for (unsigned f = 0; counts && f < fault_count; f++)
        if (faults[f].counts)
            fprintf(counts, "%u %u %llu %u %llu\n", f, faults[f].detections[STUCK],
                    (unsigned long long)faults[f].first[STUCK], faults[f].detections[TRANSITION],
                    (unsigned long long)faults[f].first[TRANSITION]);
}
