#include "tests/unit/ipmon/hosted.h"

#include <sys/mman.h>

#include "broker/post.h"
#include "ghumvee/platform/base/error.h"
#include "ipmon/base/entry.h"

// These stand in for entry.S.
int64_t ipmon_fast_call(uint64_t number, const uint64_t* arguments, const uint32_t* /*held*/,
                        int64_t* result) {
  const long value = syscall(static_cast<long>(number), arguments[0], arguments[1], arguments[2],
                             arguments[3], arguments[4], arguments[5]);
  return *result = value < 0 ? -errno : value;
}
int64_t ipmon_lockstep_call(uint64_t /*number*/, const uint64_t* /*arguments*/,
                            uint64_t /*stack*/) {
  throw tandem::ipmon::Requested{};
}
void ipmon_request() { throw tandem::ipmon::Requested{}; }

namespace tandem::ipmon {
namespace {

namespace hidden = broker::hidden;

constexpr uint64_t kRegionBytes = hidden::kSpills.start;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;

}  // namespace

HostedDomain::HostedDomain() {
  const UniqueFd shared(checked(memfd_create("hosted", MFD_CLOEXEC), "make shared memory"));
  checked(ftruncate(shared.get(), kRegionBytes), "size shared memory");
  for (const uint32_t replica : {kLeader, kFollower}) {
    auto* region = regions_.at(replica) = static_cast<std::byte*>(mmap(
        nullptr, kRegionBytes, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (region == MAP_FAILED ||
        mmap(region + hidden::kDomain, kRegionBytes - hidden::kDomain, kReadWrite,
             MAP_SHARED | MAP_FIXED, shared.get(), 0) == MAP_FAILED) {
      throw_errno("map a hidden region");
    }
    auto& process = *reinterpret_cast<broker::ProcessState*>(region);
    process.replica = replica;
    process.leads = replica == kLeader;
    process.fd_limit = 1024;
    process.nap_ns = 100'000;
    process.lead = {.buffer_bytes = kRingBytes};
    process.ticks = {.per_ms = 1'000'000};
    process.post_channels = 1;
  }
}

HostedDomain::~HostedDomain() {
  for (std::byte* region : regions_) munmap(region, kRegionBytes);
}

Context HostedDomain::add_task(uint32_t replica) {
  broker::TaskState& task = tasks_.at(replica).emplace_back();
  task.process = reinterpret_cast<broker::ProcessState*>(regions_.at(replica));
  task.id = tasks_.at(replica).size();
  const Context context(task);
  context.domain.followers = 1U << kFollower;
  context.domain.tasks = std::max<uint32_t>(context.domain.tasks, task.id);
  return context;
}

}  // namespace tandem::ipmon
