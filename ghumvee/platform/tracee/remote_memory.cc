#include "ghumvee/platform/tracee/remote_memory.h"

#include <sys/uio.h>

#include <algorithm>

namespace tandem::tracee {
namespace {

template <typename Transfer>
size_t transfer(Transfer call, RealPid tid, uint64_t address, void* data, size_t size) {
  if (size == 0) return 0;
  const iovec local{data, size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  return std::max<ssize_t>(call(raw(tid), &local, 1, &remote, 1, 0), 0);
}

}  // namespace

size_t RemoteMemory::read(uint64_t address, void* to, size_t size) {
  return transfer(process_vm_readv, tid_, address, to, size);
}

size_t RemoteMemory::write(uint64_t address, const void* from, size_t size) {
  return transfer(process_vm_writev, tid_, address, const_cast<void*>(from), size);
}

}  // namespace tandem::tracee
