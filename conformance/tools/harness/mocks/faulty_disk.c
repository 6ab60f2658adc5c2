// A disk that fails on request, and that knows what a power cut would leave. Load it with LD_PRELOAD.
//
// It covers the files directly in $FAULTY_DISK/data. Each fsync copies its file to $FAULTY_DISK/synced. A file in
// $FAULTY_DISK with one of these names turns a fault on:
//
//   failing-writes   writes fail with EIO
//   failing-syncs    fsyncs fail with EIO
//   lying-syncs      fsyncs succeed, and copy nothing
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// An answer that did not wait for its fsync gets this far ahead of it.
#define SYNC_MICROSECONDS 10000

static char *place(char path[PATH_MAX], const char *folder, const char *name) {
    snprintf(path, PATH_MAX, "%s/%s%s", getenv("FAULTY_DISK"), folder, name);
    return path;
}

static int is_on(const char *fault) {
    char path[PATH_MAX];
    return access(place(path, "", fault), F_OK) == 0;
}

// The file's name within `path`, or NULL if it is not covered.
static const char *covered(int file, char path[PATH_MAX]) {
    char link[32], folder[PATH_MAX];
    struct stat status;
    if (fstat(file, &status) || !S_ISREG(status.st_mode)) return NULL;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length < 0) return NULL;
    path[length] = 0;
    size_t prefix = strlen(place(folder, "data/", ""));
    return strncmp(path, folder, prefix) || strchr(path + prefix, '/') ? NULL : path + prefix;
}

static int fails(int file, const char *fault) {
    char path[PATH_MAX];
    if (!covered(file, path) || !is_on(fault)) return 0;
    errno = EIO;
    return 1;
}

ssize_t write(int file, const void *data, size_t size) {
    return fails(file, "failing-writes") ? -1 : syscall(SYS_write, file, data, size);
}

ssize_t pwrite64(int file, const void *data, size_t size, off64_t offset) {
    return fails(file, "failing-writes") ? -1 : syscall(SYS_pwrite64, file, data, size, offset);
}

ssize_t pwrite(int file, const void *data, size_t size, off_t offset) { return pwrite64(file, data, size, offset); }

int fsync(int file) {
    char path[PATH_MAX], draft[PATH_MAX], synced[PATH_MAX];
    const char *name = covered(file, path);
    if (!name || is_on("lying-syncs")) return 0;
    if (fails(file, "failing-syncs")) return -1;
    usleep(SYNC_MICROSECONDS);
    int copy = open(place(draft, "draft-", name), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ssize_t sent = copy < 0 ? -1 : 1;
    for (off_t offset = 0; sent > 0;) sent = sendfile(copy, file, &offset, INT_MAX);
    if (sent < 0 || close(copy) || rename(draft, place(synced, "synced/", name))) abort();
    return 0;
}

int fdatasync(int file) { return fsync(file); }
