// The status page: the files in page/, which the build embeds.
#pragma once

struct page_file {
    const char *name;
    const char *type;
    const char *text;
};

// Ends with a row that has no name.
extern const struct page_file page_files[];
