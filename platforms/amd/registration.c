#include "platforms/amd/registration.h"

#include <limits.h>

enum { MOST_ENTRIES = 512 };

// The calls in their order, so that kernels and variables belong to the module before them. Only
// constructors write here, and those run one at a time.
static struct entry {
    enum { ENTRY_MODULE, ENTRY_KERNEL, ENTRY_VARIABLE } kind;
    void *address;
    char *name;
    size_t bytes;
    int external, constant;
} entries[MOST_ENTRIES];
static size_t entry_count;

static void add(struct entry entry) {
    if (entry_count < MOST_ENTRIES)
        entries[entry_count] = entry;
    entry_count++;
}

#pragma GCC visibility push(hidden)
// NOLINTBEGIN(bugprone-reserved-identifier,readability-non-const-parameter)

void **__hipRegisterFatBinary(void *code) {
    static void *handle;
    add((struct entry){.kind = ENTRY_MODULE, .address = code});
    return &handle;
}

// The compiler passes constants in the arguments that follow these.
void __hipRegisterFunction(void **module, void *address, char *name) {
    (void)module;
    add((struct entry){.kind = ENTRY_KERNEL, .address = address, .name = name});
}

void __hipRegisterVar(void **module, void *address, char *host_name, char *name, int external,
                      size_t bytes, int constant) {
    (void)module, (void)host_name;
    add((struct entry){ENTRY_VARIABLE, address, name, bytes, external, constant});
}

// Called at exit. The runtime's own would wait for every stream, a job's among them.
void __hipUnregisterFatBinary(void **module) {
    (void)module;
}

// NOLINTEND(bugprone-reserved-identifier,readability-non-const-parameter)
#pragma GCC visibility pop

bool hip_register_kernels(const struct hip_registrar *registrar, char message[MESSAGE_SIZE]) {
    if (entry_count > MOST_ENTRIES) {
        text_format(message, MESSAGE_SIZE, "this build has too many kernels; raise MOST_ENTRIES");
        return false;
    }
    void **module = NULL;
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->kind == ENTRY_MODULE)
            module = registrar->module(entry->address);
        if (!module) {
            text_format(message, MESSAGE_SIZE, "HIP refuses this build's GPU code");
            return false;
        }
        if (entry->kind == ENTRY_KERNEL)
            registrar->kernel(module, entry->address, entry->name, entry->name, UINT_MAX, NULL,
                              NULL, NULL, NULL, NULL);
        if (entry->kind == ENTRY_VARIABLE)
            registrar->variable(module, entry->address, entry->name, entry->name, entry->external,
                                entry->bytes, entry->constant, 0);
    }
    return true;
}
