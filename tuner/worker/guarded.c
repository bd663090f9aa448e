#include "guarded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t usable(const ks_guarded *buffer) { return buffer->data + buffer->size - buffer->mapping; }

ks_status ks_guarded_open(ks_guarded *buffer, size_t size) {
  const size_t page = getpagesize(), pages = (size / page + 1) * page;
  char *mapping = mmap(NULL, pages + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return ks_fail(KS_NO_MEMORY, "out of memory: %zu bytes were needed", size);
  madvise(mapping, pages, MADV_HUGEPAGE);
  mprotect(mapping + pages, page, PROT_NONE);
  *buffer = (ks_guarded){mapping, mapping + pages - size, size};
  ks_guarded_poison(buffer);
  return KS_OK;
}

void ks_guarded_close(ks_guarded *buffer) {
  if (buffer->mapping) munmap(buffer->mapping, usable(buffer) + getpagesize());
  *buffer = (ks_guarded){0};
}

void ks_guarded_poison(const ks_guarded *buffer) { memset(buffer->mapping, KS_POISON, usable(buffer)); }

void ks_guarded_freeze(const ks_guarded *buffer) { mprotect(buffer->mapping, usable(buffer), PROT_READ); }

bool ks_is_poison(const char *from, size_t size) {
  return !size || (*from == (char)KS_POISON && !memcmp(from, from + 1, size - 1));
}
