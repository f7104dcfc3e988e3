#include "monitor/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "common/file.h"

// A verdict file's first line has this word, the format's version, a sequence number, and the
// length and checksum of the JSON that follows. Bytes after the JSON are left over from longer
// writes.
#define MAGIC "gpuvet-verdicts "

enum {
    MAX_STORED_BYTES = 16 << 20,
    // Files are preallocated at several times their contents' size, so that a new failure can be
    // stored even on a full disk.
    RESERVE_FACTOR = 4,
    RESERVE_STEP = 128 << 10,
    HEADER_SIZE = 128,
    PARTS = 3,
    PATH_SIZE = PATH_MAX + 64,
};

struct copy {
    uint64_t sequence;
    char *stored;
};

static void copy_path(const struct verdict_files *files, int copy, char path[PATH_SIZE]) {
    snprintf(path, PATH_SIZE, "%s/verdicts.%d", files->folder, copy);
}

// FNV-1a, seeded with the sequence number so that a half-written header is detected too.
static uint64_t checksum(uint64_t sequence, const char *text) {
    uint64_t sum = 0xcbf29ce484222325 ^ sequence;
    for (; *text; text++)
        sum = (sum ^ (unsigned char)*text) * 0x100000001b3;
    return sum;
}

static int read_copy(const char *path, struct copy *copy) {
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOTDIR ? -ENOENT : -errno;
    char header[HEADER_SIZE] = "";
    if (!fgets(header, sizeof header, file) && ferror(file))
        return -errno;
    if (strncmp(header, MAGIC, strlen(MAGIC)) != 0)
        return -EBADMSG;

    char *field = header + strlen(MAGIC);
    if (strtoull(field, &field, 10) > VERDICT_FILES_VERSION)
        return -EPROTONOSUPPORT;
    copy->sequence = strtoull(field, &field, 10);
    const size_t length = strtoull(field, &field, 10);
    const uint64_t sum = strtoull(field, &field, 16);
    if (length > MAX_STORED_BYTES)
        return -EBADMSG;

    CLEANUP(freep) char *stored = calloc(1, length + 1);
    if (!stored)
        return -ENOMEM;
    if (fread(stored, 1, length, file) != length || checksum(copy->sequence, stored) != sum)
        return ferror(file) ? -EIO : -EBADMSG;
    copy->stored = TAKE(stored);
    return 0;
}

static void describe_read_error(const struct verdict_files *files, int cause,
                                char error[MESSAGE_SIZE]) {
    if (cause == -EPROTONOSUPPORT)
        text_format(error, MESSAGE_SIZE,
                    "the verdicts in %.100s are from a newer version of gpuvet", files->folder);
    else if (cause == -EBADMSG)
        text_format(error, MESSAGE_SIZE, "the verdicts in %.100s are damaged", files->folder);
    else
        text_format(error, MESSAGE_SIZE, "cannot read the verdicts in %.100s: %s", files->folder,
                    strerror(-cause));
}

// Chooses which of two read errors to report. The order is: a newer file format, an I/O error, a
// damaged file, a missing file.
static int error_to_report(int one, int other) {
    if (one == -EPROTONOSUPPORT || other == -ENOENT || other == 0)
        return one;
    return other == -EBADMSG && one != -ENOENT ? one : other;
}

int verdict_files_read(struct verdict_files *files, char **stored, char error[MESSAGE_SIZE]) {
    CLEANUP(freep) char *latest = NULL;
    int failure = -ENOENT;
    for (int i = 0; i < VERDICT_COPIES; i++) {
        char path[PATH_SIZE];
        struct copy copy = {0};
        copy_path(files, i, path);
        failure = error_to_report(failure, read_copy(path, &copy));
        if (copy.stored && (!latest || copy.sequence > files->sequence)) {
            free(latest);
            latest = TAKE(copy.stored);
            files->sequence = copy.sequence;
            files->newest = i;
        }
        free(copy.stored);
    }
    if (!latest || failure == -EPROTONOSUPPORT) {
        describe_read_error(files, failure, error);
        return failure;
    }
    *stored = TAKE(latest);
    return 0;
}

static void sync_folder(const char *folder) {
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

static int write_and_sync(int fd, const struct iovec parts[PARTS]) {
    const size_t length = parts[0].iov_len + parts[1].iov_len + parts[2].iov_len;
    const size_t reserve = (RESERVE_FACTOR * length / RESERVE_STEP + 1) * RESERVE_STEP;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    // Try to preallocate spare space. If the disk is too full, require at least room for this text,
    // so that the old contents are not half overwritten.
    if ((size_t)status.st_size < reserve && posix_fallocate(fd, 0, (off_t)reserve) != 0) {
        const int error =
            (size_t)status.st_size < length ? posix_fallocate(fd, 0, (off_t)length) : 0;
        if (error != 0)
            return -error;
    }
    const ssize_t written = pwritev(fd, parts, PARTS, 0);
    if (written >= 0 && (size_t)written < length)
        return -ENOSPC;
    return written < 0 || fdatasync(fd) < 0 ? -errno : 0;
}

static int write_copy(const char *path, int flags, const struct iovec parts[PARTS]) {
    const int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0644);
    if (fd < 0)
        return -errno;
    const int error = write_and_sync(fd, parts);
    close(fd);
    return error;
}

// Creates the file under a temporary name and then renames it, so that a crash cannot leave an
// empty file, which would be read as damaged.
static int create_copy(const struct verdict_files *files, const char *path,
                       const struct iovec parts[PARTS]) {
    char temporary[PATH_SIZE];
    snprintf(temporary, sizeof temporary, "%s/verdicts.new", files->folder);
    int error = write_copy(temporary, O_CREAT, parts);
    if (error >= 0 && rename(temporary, path) < 0)
        error = -errno;
    if (error < 0)
        unlink(temporary);
    else
        sync_folder(files->folder);
    return error;
}

// If `set_aside_suffix` is set, renames the unreadable verdict files with that suffix and a
// timestamp. The timestamp is raised until the name is unused.
static int set_aside(struct verdict_files *files) {
    for (int i = 0; files->set_aside_suffix && i < VERDICT_COPIES; i++) {
        char path[PATH_SIZE], renamed[PATH_SIZE + 32];
        copy_path(files, i, path);
        intmax_t stamp = time(NULL);
        do
            snprintf(renamed, sizeof renamed, "%s.%s-%jd", path, files->set_aside_suffix, stamp++);
        while (access(renamed, F_OK) == 0);
        if (rename(path, renamed) < 0 && errno != ENOENT)
            return -errno;
    }
    files->set_aside_suffix = NULL;
    return 0;
}

int verdict_files_write(struct verdict_files *files, const char *stored) {
    const uint64_t sequence = files->sequence + 1;
    char header[HEADER_SIZE];
    snprintf(header, sizeof header, MAGIC "%d %" PRIu64 " %zu %016" PRIx64 "\n",
             VERDICT_FILES_VERSION, sequence, strlen(stored), checksum(sequence, stored));
    // The parts are not joined into one buffer, because allocations of ever-changing sizes fragment
    // the heap by megabytes.
    const struct iovec parts[PARTS] = {
        {header, strlen(header)}, {(char *)stored, strlen(stored)}, {"\n", 1}};

    const int spare = (files->newest + 1) % VERDICT_COPIES;
    char path[PATH_SIZE];
    copy_path(files, spare, path);
    const int error = set_aside(files)
                          ?: access(path, F_OK) < 0 ? create_copy(files, path, parts)
                                                    : write_copy(path, 0, parts);
    if (error < 0)
        return error;
    stat(path, &files->written[spare]);
    files->sequence = sequence;
    files->newest = spare;
    return 0;
}

bool verdict_files_are_intact(const struct verdict_files *files) {
    for (int i = 0; i < VERDICT_COPIES; i++) {
        const struct stat *then = &files->written[i];
        struct stat now;
        char path[PATH_SIZE];
        copy_path(files, i, path);
        if (stat(path, &now) < 0 || now.st_ino != then->st_ino || now.st_size != then->st_size ||
            memcmp(&now.st_ctim, &then->st_ctim, sizeof now.st_ctim) != 0)
            return false;
    }
    return true;
}
