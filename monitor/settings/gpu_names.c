#include "monitor/settings/gpu_names.h"

#include <string.h>

#define HEX_DIGITS DIGITS "abcdefABCDEF"

// Reads 1 to `most` hexadecimal digits followed by the character `ending`, and moves `text` past
// them.
static bool read_hex(const char **text, size_t most, char ending, unsigned long *value) {
    const size_t length = strspn(*text, HEX_DIGITS);
    if (length == 0 || length > most || (*text)[length] != ending)
        return false;
    *value = strtoul(*text, NULL, 16);
    *text += length + 1;
    return true;
}

// Rewrites a PCI address in the form 0000:c1:00.0, or returns false if `name` is not one. lspci
// leaves the domain out, and some vendors' tools give it eight digits and use capitals.
static bool normalise_address(char name[GPU_NAME_SIZE]) {
    const char *text = name;
    unsigned long domain = 0, bus = 0, device = 0, function = 0;
    if (strchr(name, ':') != strrchr(name, ':') && !read_hex(&text, 8, ':', &domain))
        return false;
    if (!read_hex(&text, 2, ':', &bus) || !read_hex(&text, 2, '.', &device) ||
        !read_hex(&text, 1, '\0', &function))
        return false;
    text_format(name, GPU_NAME_SIZE, "%04lx:%02lx:%02lx.%lx", domain, bus, device, function);
    return true;
}

static bool is_index(const char *name) {
    return strlen(name) <= 4 && !name[strspn(name, DIGITS)];
}

static int add_name(struct gpu_names *names, char name[GPU_NAME_SIZE], char *error) {
    for (const char *letter = name; *letter; letter++)
        if (*letter < '!' || *letter > '~' || *letter == '?')
            return REFUSE(error, "\"%s\" has a character that no GPU's name has; type it again",
                          name);
    if (*name != '/' && strpbrk(name, ":.") && !normalise_address(name))
        return REFUSE(error, "\"%s\" is not a PCI address; write it as 0000:c1:00.0", name);

    for (int32_t i = 0; i < names->count; i++)
        if (strcmp(names->names[i], name) == 0)
            return 0;
    if (names->count == MAX_GPUS)
        return REFUSE(error, "too many GPUs; name at most %d", MAX_GPUS);
    TEXT_SET(names->names[names->count++], name);
    return 0;
}

int gpu_names_parse(const char *list, struct gpu_names *names, char error[SETTINGS_ERROR_SIZE]) {
    while (*(list += strspn(list, LIST_SEPARATORS))) {
        const size_t length = strcspn(list, LIST_SEPARATORS);
        if (length >= GPU_NAME_SIZE)
            return REFUSE(error, "\"%.40s...\" is too long for a GPU's name; see `gpuvet list`",
                          list);
        char name[GPU_NAME_SIZE] = "";
        memcpy(name, list, length);
        list += length;
        if (add_name(names, name, error) < 0)
            return -EINVAL;
    }
    return 0;
}

bool gpu_name_is_stable(const char *name) {
    const bool is_range = strlen(name) <= 7 && !name[strspn(name, DIGITS "-")];
    return *name != '/' && !is_index(name) && !is_range;
}

// Returns the UUID without a leading "GPU-" or "0x", since vendors' tools print it with either or
// neither.
static const char *bare_uuid(const char *uuid) {
    if (strncasecmp(uuid, "GPU-", 4) == 0)
        return uuid + 4;
    return strncasecmp(uuid, "0x", 2) == 0 ? uuid + 2 : uuid;
}

bool gpu_name_matches(const char *name, const struct gpu_identity *gpu) {
    if (!*name)
        return false;
    if (is_index(name))
        return strtol(name, NULL, 10) == gpu->index;
    return strcasecmp(name, gpu->id) == 0 || strcmp(name, gpu->device) == 0 ||
           (*bare_uuid(name) && strcasecmp(bare_uuid(name), bare_uuid(gpu->uuid)) == 0);
}
