// Preloaded, this gives flock the rule that it has on NFS: an exclusive lock needs a file that is open for writing.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int descriptor, int operation) {
  int mode = fcntl(descriptor, F_GETFL) & O_ACCMODE;
  if ((operation & LOCK_EX && mode == O_RDONLY) || (operation & LOCK_SH && mode == O_WRONLY)) {
    errno = EBADF;
    return -1;
  }
  return syscall(SYS_flock, descriptor, operation);
}
