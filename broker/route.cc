#include "broker/route.h"

#include <sys/syscall.h>

namespace tandem::broker {

bool can_defer(const Row& row) {
  if (row.runs != Runs::Leader) return false;
  switch (row.number) {
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_setsockopt:
    case SYS_shutdown:
    case SYS_close: return true;
    default: return false;
  }
}

}  // namespace tandem::broker
