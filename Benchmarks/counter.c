// Preloaded into a contender, it counts allocations, copied bytes and thread switches, and prints them at exit.
// What libcurl and libc do for themselves is left out, so the counts do not change with their versions.
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), *__libc_memalign(size_t, size_t);
void *__memmove_chk(void *, const void *, size_t, size_t);

static struct { char *start, *end; } ignored[8];
static int ignored_count;
static atomic_long allocations, copied_bytes;

static int note_library(struct dl_phdr_info *library, size_t size, void *context) {
  if (!strstr(library->dlpi_name, "/libcurl") && !strstr(library->dlpi_name, "/libc.so")) return 0;
  for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
    if (part->p_type != PT_LOAD || !(part->p_flags & PF_X) || ignored_count == 8) continue;
    ignored[ignored_count].start = (char *)library->dlpi_addr + part->p_vaddr;
    ignored[ignored_count++].end = (char *)library->dlpi_addr + part->p_vaddr + part->p_memsz;
  }
  return 0;
}

__attribute__((constructor)) static void start(void) { dl_iterate_phdr(note_library, NULL); }

__attribute__((destructor)) static void report(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  fprintf(stderr, "%ld %ld %ld\n", (long)allocations, (long)copied_bytes, usage.ru_nvcsw);
}

static void add(atomic_long *total, long amount, char *caller) {
  for (int index = 0; index < ignored_count; index++) {
    if (caller >= ignored[index].start && caller < ignored[index].end) return;
  }
  *total += amount;
}

#define COUNT(total, amount) add(&total, amount, __builtin_return_address(0))

void *malloc(size_t size) { return COUNT(allocations, 1), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return COUNT(allocations, 1), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return COUNT(allocations, 1), __libc_realloc(old, size); }
void *aligned_alloc(size_t alignment, size_t size) { return COUNT(allocations, 1), __libc_memalign(alignment, size); }

int posix_memalign(void **result, size_t alignment, size_t size) {
  COUNT(allocations, 1);
  return (*result = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
}

void *memcpy(void *to, const void *from, size_t size) { return COUNT(copied_bytes, size), __memmove_chk(to, from, size, size); }
void *memmove(void *to, const void *from, size_t size) { return COUNT(copied_bytes, size), __memmove_chk(to, from, size, size); }
