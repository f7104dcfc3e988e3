#include "platforms/amd/search.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Only HIP's runtime defines this.
static const char MARK[] = "__hipRegisterFatBinary";

struct nth_object {
    size_t skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct nth_object *wanted = context;
    if (wanted->skip-- > 0)
        return 0;
    snprintf(wanted->path, sizeof wanted->path, "%s", object->dlpi_name);
    return 1;
}

// dlsym() also looks in what an object depends on, so a handle to any user of HIP will serve. The
// program comes first, and with it all that is global. Objects are opened outside of
// dl_iterate_phdr(), whose lock could deadlock with another thread's dlopen().
void *hip_find_mapped(void) {
    struct nth_object object;
    for (size_t n = 0; object.skip = n, dl_iterate_phdr(copy_path, &object); n++) {
        void *const handle = dlopen(object.path[0] ? object.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (!handle)
            continue;
        if (dlsym(handle, MARK))
            return handle;
        dlclose(handle);
    }
    dlerror(); // or the caller's next dlerror() would give ours
    return NULL;
}

struct search {
    void *library;
    char problem[MESSAGE_SIZE]; // with the first library that is there but does not load
};

// Tries the newest version first. With no `folder`, the dynamic loader looks in its own places.
static void try_folder(struct search *search, const char *folder, const char *suffix) {
    for (int major = NEWEST_HIP; major >= OLDEST_HIP && !search->library; major--) {
        char name[32], path[PATH_MAX];
        snprintf(name, sizeof name, "libamdhip64.so.%d", major);
        if (folder && (snprintf(path, sizeof path, "%s%s/%s", folder, suffix, name) >= PATH_MAX ||
                       access(path, F_OK) < 0))
            continue;
        search->library = dlopen(folder ? path : name, RTLD_LAZY | RTLD_LOCAL);
        const char *const error = search->library ? NULL : dlerror();
        // The loader's message starts with the bare name if it found no such file.
        if (error && !search->problem[0] && strncmp(error, name, strlen(name)) != 0)
            TEXT_SET(search->problem, error);
    }
}

static void try_library_path(struct search *search) {
    CLEANUP(freep) char *folders = strdup(secure_getenv("LD_LIBRARY_PATH") ?: "");
    char *rest = folders;
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (folder[0])
            try_folder(search, folder, "");
}

static int by_version(const void *first, const void *second) {
    return strverscmp(*(char *const *)first, *(char *const *)second);
}

// AMD's packages of one fixed version need not make the link /opt/rocm.
static void try_versioned_folders(struct search *search) {
    glob_t found;
    if (search->library || glob("/opt/rocm-[0-9]*", GLOB_NOSORT, NULL, &found) != 0)
        return;
    qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_version);
    for (size_t i = found.gl_pathc; i-- > 0;)
        try_folder(search, found.gl_pathv[i], "/lib");
    globfree(&found);
}

void *hip_load_installed(char message[MESSAGE_SIZE]) {
    struct search search = {.library = NULL};
    const char *const rocm = secure_getenv("ROCM_PATH");
    try_library_path(&search);
    if (rocm && rocm[0])
        try_folder(&search, rocm, "/lib");
#ifdef GPUVET_HIP_FOLDER
    try_folder(&search, GPUVET_HIP_FOLDER, "");
#endif
    try_folder(&search, "/opt/rocm", "/lib");
    try_folder(&search, NULL, NULL);
    try_versioned_folders(&search);
    if (search.library)
        return search.library;
    if (search.problem[0])
        text_format(message, MESSAGE_SIZE, "HIP's runtime does not load: %s", search.problem);
    else
        text_format(message, MESSAGE_SIZE,
                    "there is no libamdhip64.so.%d to .%d; install ROCm's HIP runtime, or set "
                    "ROCM_PATH to where it is",
                    OLDEST_HIP, NEWEST_HIP);
    return NULL;
}
