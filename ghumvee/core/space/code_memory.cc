#include "ghumvee/core/space/code_memory.h"

#include <fcntl.h>

#include <cerrno>

#include "ghumvee/platform/base/capabilities.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::space {
namespace {

UniqueFd open_memory(const Twin& twin) {
  return UniqueFd(open(twin.tracee.proc_path("mem").c_str(), O_RDWR | O_CLOEXEC));
}

}  // namespace

CodeMemory::CodeMemory(Twin& twin) : CodeMemory(twin, open_memory(twin)) {
  if (memory_) return;
  const int error = errno;
  if (error == EACCES && geteuid() == 0 && !twin.tracee.is_gone())
    throw Error("cannot open a replica's memory. " + advice_on_following_users());
  require(twin, -error, "open the memory");
}

std::optional<CodeMemory> CodeMemory::try_open(Twin& twin) {
  UniqueFd memory = open_memory(twin);
  return memory ? std::optional(CodeMemory(twin, std::move(memory))) : std::nullopt;
}

image::Bytes CodeMemory::read(broker::Span span) const {
  image::Bytes bytes(span.size);
  for (uint64_t at = span.start; span.contains(at);) {
    const ssize_t size =
        pread(memory_.get(), &bytes[at - span.start], span.end() - at, static_cast<off_t>(at));
    at = size > 0 ? at + size : broker::align_up(at + 1, broker::kPageBytes);
  }
  return bytes;
}

void CodeMemory::write(uint64_t address, const image::Bytes& bytes) {
  const ssize_t size =
      pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address));
  if (size != std::ssize(bytes)) require(twin_, size < 0 ? -errno : -EIO, "rewrite code");
}

void CodeMemory::apply(const image::Rewrite& rewrite, uint64_t stub) {
  write(twin_.local(stub), rewrite.stubs);
  for (const image::Patch& patch : rewrite.patches) write(twin_.local(patch.address), patch.bytes);
}

}  // namespace tandem::space
