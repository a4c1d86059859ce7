// Linux calls that Swift's Glibc module leaves out.
#pragma once

#include <fcntl.h>
#include <linux/sockios.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/xattr.h>
#include <unistd.h>

// Declared here because glibc hides them behind _GNU_SOURCE, which a module cannot define.
extern int group_member(gid_t group);
extern int memfd_create(const char *name, unsigned int flags);
extern void *memmem(const void *text, size_t length, const void *wanted, size_t wanted_length);
extern int sync_file_range(int descriptor, __off64_t offset, __off64_t count, unsigned int flags);

static const unsigned int EP_MFD_CLOEXEC = 1;
static const unsigned int EP_SYNC_FILE_RANGE_WRITE = 2;
static const int EP_O_TMPFILE = __O_TMPFILE;

// The bytes waiting in a socket, in both directions.
static inline int ep_queued_bytes(int descriptor) {
  int incoming = 0, outgoing = 0;
  ioctl(descriptor, FIONREAD, &incoming);
  ioctl(descriptor, SIOCOUTQ, &outgoing);
  return incoming + outgoing;
}

// All that a TCP socket has received: tcpi_bytes_received, which glibc's tcp_info stops short of.
static inline unsigned long long ep_bytes_received(int descriptor) {
  unsigned long long info[17] = {0};
  socklen_t size = sizeof info;
  getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, info, &size);
  return info[16];
}

// The written bytes that wait for the peer to make room. A unix socket only knows those that are unread.
static inline int ep_bytes_held_back(int descriptor) {
  int count = 0;
  return ioctl(descriptor, SIOCOUTQNSD, &count) == 0 || ioctl(descriptor, SIOCOUTQ, &count) == 0 ? count : 0;
}

// zlib's z_stream and zstd's buffers. Their layouts are fixed, and their headers need not be installed.
typedef struct {
  const void *next_in;
  unsigned int avail_in;
  unsigned long total_in;
  void *next_out;
  unsigned int avail_out;
  unsigned long total_out;
  const char *msg;
  void *state, *zalloc, *zfree, *opaque;
  int data_type;
  unsigned long adler, reserved;
} ep_zlib_stream;

typedef struct {
  const void *start;
  size_t size, position;
} ep_zstd_buffer;

// Notices an accidental change of bytes. It is in C to be quick in a debug build too.
static inline uint64_t ep_digest(uint64_t digest, const void *bytes, size_t count) {
  for (size_t offset = 0; offset < count; offset += 8) {
    uint64_t word = 0;
    if (count - offset >= 8) __builtin_memcpy(&word, (const char *)bytes + offset, 8);
    else __builtin_memcpy(&word, (const char *)bytes + offset, count - offset);
    digest = (digest ^ digest >> 32 ^ word) * 0x9E3779B97F4A7C15 + 1;
  }
  return digest;
}

// XORs with a WebSocket mask, whose first byte is the lowest of `key`. It is in C to be quick in a debug build too.
static inline void ep_mask(void *start, size_t count, uint32_t key) {
  unsigned char *bytes = start, pattern[16];
  for (int index = 0; index < 16; index++) pattern[index] = (unsigned char)(key >> index % 4 * 8);
  uint64_t __attribute__((vector_size(16))) wide, block;
  __builtin_memcpy(&wide, pattern, 16);
  size_t offset = 0;
  for (; count - offset >= 16; offset += 16) {
    __builtin_memcpy(&block, bytes + offset, 16);
    block ^= wide;
    __builtin_memcpy(bytes + offset, &block, 16);
  }
  for (; offset < count; offset++) bytes[offset] ^= pattern[offset % 4];
}

extern void *memmem(const void *text, size_t count, const void *part, size_t part_count);

static inline const void *ep_find(const void *text, size_t count, const void *part, size_t part_count) {
  return memmem(text, count, part, part_count);
}

// What statx says of the path itself, or 0. The struct is read by offset, as its header needs _GNU_SOURCE.
static inline uint64_t ep_file_attributes(const char *path, uint64_t *supported) {
  uint64_t status[32] = {0};
  if (syscall(SYS_statx, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, status) != 0) return *supported = 0;
  *supported = status[7];
  return status[1];
}

static const uint64_t EP_ATTRIBUTE_IMMUTABLE_OR_APPEND = 0x10 | 0x20;
static const uint64_t EP_ATTRIBUTE_MOUNT_ROOT = 0x2000;

// Whether this thread has CAP_CHOWN, which is bit 0 of the effective set. glibc has no wrapper in its headers.
static inline int ep_may_change_owners(void) {
  uint32_t header[2] = {0x20080522, 0}, sets[6] = {0};
  return syscall(SYS_capget, header, sets) == 0 && (sets[0] & 1);
}
