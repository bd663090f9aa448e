#include "guarded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/files.h"

static size_t usable(const ks_guarded *buffer) { return buffer->data + buffer->size - buffer->mapping; }

ks_status ks_guarded_open(ks_guarded *buffer, size_t size) {
  const size_t page = getpagesize(), pages = (size / page + 1) * page;
  char *mapping = mmap(NULL, pages + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return ks_fail(KS_NO_MEMORY, "out of memory: %zu bytes were needed", size);
  madvise(mapping, pages, MADV_HUGEPAGE);
  mprotect(mapping + pages, page, PROT_NONE);
  *buffer = (ks_guarded){.mapping = mapping, .data = mapping + pages - size, .size = size};
  ks_guarded_poison(buffer);
  return KS_OK;
}

void ks_guarded_close(ks_guarded *buffer) {
  if (buffer->mapping) munmap(buffer->mapping, usable(buffer) + getpagesize());
  ks_mirror_close(&buffer->mirror);
  *buffer = (ks_guarded){0};
}

void ks_guarded_poison(const ks_guarded *buffer) { memset(buffer->mapping, KS_POISON, usable(buffer)); }

void ks_guarded_freeze(const ks_guarded *buffer) { mprotect(buffer->mapping, usable(buffer), PROT_READ); }

ks_status ks_guarded_send(ks_guarded *buffer, const ks_device *device) {
  if (!ks_is_gpu(device) || !buffer->mapping) return KS_OK;
  if (!buffer->mirror.end) KS_TRY(ks_mirror_open(&buffer->mirror, device, usable(buffer)));
  return ks_copy(device, buffer->mirror.end - usable(buffer), buffer->mapping, usable(buffer));
}

static ks_status fetch_to(const ks_guarded *buffer, char *to) {
  return ks_copy(buffer->mirror.device, to, buffer->mirror.end - usable(buffer), usable(buffer));
}

ks_status ks_guarded_fetch(const ks_guarded *buffer) {
  return buffer->mirror.end ? fetch_to(buffer, buffer->mapping) : KS_OK;
}

bool ks_guarded_is_unchanged(const ks_guarded *buffer) {
  if (!buffer->mirror.end) return true;
  AUTO_FREE char *seen = malloc(usable(buffer));
  return seen && !fetch_to(buffer, seen) && !memcmp(seen, buffer->mapping, usable(buffer));
}

char *ks_guarded_address(const ks_guarded *buffer) {
  return buffer->mirror.end ? buffer->mirror.end - buffer->size : buffer->data;
}

bool ks_is_poison(const char *from, size_t size) {
  return !size || (*from == (char)KS_POISON && !memcmp(from, from + 1, size - 1));
}
