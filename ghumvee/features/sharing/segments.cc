// The kernel's segment gives the key, the permissions and the lifetime. Its memory stays unused,
// since each replica attaches a copy of its own.
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "broker/results.h"
#include "ghumvee/features/sharing/attach.h"
#include "ghumvee/features/sharing/sharing.h"
#include "ghumvee/platform/base/file_identity.h"

namespace tandem::sharing {
namespace {

using broker::Act;
using broker::Capture;
using lockstep::AgreedCall;
using lockstep::Outcome;
using tasks::Task;

std::optional<shmid_ds> status_of(int id) {
  shmid_ds status{};
  return shmctl(id, IPC_STAT, &status) == 0 ? std::optional(status) : std::nullopt;
}

// In another namespace, an id means another segment than it does to ghumvee.
bool has_ghumvees_ids(const Task& task) {
  const std::optional<struct stat> own = status_at("/proc/self/ns/ipc");
  const std::optional<struct stat> its = status_at(task.leader().tracee.proc_path("ns/ipc"));
  return !own || (its && identity_of(*own) == identity_of(*its));
}

// The errno with which the kernel would refuse the program this segment, or 0.
int try_attaching(tracee::Tracee& leader, uint64_t id, uint64_t flags) {
  const int64_t address = leader.call(SYS_shmat, {id, 0, flags & (SHM_RDONLY | SHM_EXEC)});
  if (broker::is_error(address)) return static_cast<int>(-address);
  leader.call(SYS_shmdt, {static_cast<uint64_t>(address)});
  return 0;
}

lockstep::MapRequest request_for(uint64_t address, uint64_t size, uint64_t flags) {
  const uint64_t placement = address == 0               ? 0
                             : (flags & SHM_REMAP) != 0 ? MAP_FIXED
                                                        : MAP_FIXED_NOREPLACE;
  return {lockstep::pages(broker::align_down(address, broker::kPageBytes), size),
          PROT_READ | ((flags & SHM_RDONLY) == 0 ? PROT_WRITE : 0U) |
              ((flags & SHM_EXEC) != 0 ? PROT_EXEC : 0U),
          MAP_SHARED | placement};
}

class Segments final : public tasks::Feature {
 public:
  explicit Segments(tasks::World& world) : world_(world) {}

  loop::Co<Outcome> before_call(Task& task, const Capture& call) override {
    const Act act = call.row->act;
    if (act == Act::StatSegment || act == Act::MakeSegment) look();
    if (!maps_segments(*call.row) || task.process.space->has_own_layouts()) co_return std::nullopt;
    AgreedCall agreed(world_, task);
    if (act == Act::AttachSegment) co_return co_await attach_segment(agreed);
    co_return co_await detach_segment(agreed);
  }

  void after_call(Task& task, const Capture& call, int64_t result) override {
    if (result < 0) return;
    if (call.row->act == Act::StatSegment)
      show_attachments(task, static_cast<int>(call.compared[0]));
    if (call.row->act != Act::MakeSegment || !has_ghumvees_ids(task)) return;
    const auto id = static_cast<int>(result);
    const std::optional<shmid_ds> status = status_of(id);
    // Nobody has attached it yet, so it holds zeros.
    if (status && status->shm_atime == 0 && status->shm_cpid == raw(task.leader().process))
      segments_.try_emplace(id, Segment{.size = status->shm_segsz});
  }

  void look() override {
    std::erase_if(segments_, [](const auto& entry) {
      return entry.second.attachment.expired() && !status_of(entry.first);
    });
  }

 private:
  struct Segment {
    uint64_t size = 0;
    std::shared_ptr<Copies> copies{};
    std::weak_ptr<Attachment> attachment{};
  };

  // ghumvee is attached in the program's place, so that a removed segment lasts as long as
  // natively.
  std::shared_ptr<Attachment> attachment_of(int id, Segment& segment) {
    if (std::shared_ptr<Attachment> attachment = segment.attachment.lock()) return attachment;
    if (!segment.copies) {
      segment.copies = std::make_shared<Copies>(broker::align_up(segment.size, broker::kPageBytes),
                                                world_.live_replicas());
    }
    const void* own = shmat(id, nullptr, SHM_RDONLY);
    auto attachment = std::make_shared<Attachment>(segment.copies, [own] { shmdt(own); });
    segment.attachment = attachment;
    return attachment;
  }

  loop::Co<int64_t> attach_segment(AgreedCall& call) {
    const auto id = static_cast<int>(call.arg(0));
    const uint64_t address = call.arg(1);
    const uint64_t flags = call.arg(2);
    if ((address % broker::kPageBytes != 0 && (flags & SHM_RND) == 0) ||
        (address == 0 && (flags & SHM_REMAP) != 0))
      co_return -EINVAL;
    const auto found = has_ghumvees_ids(call.task) ? segments_.find(id) : segments_.end();
    if (found == segments_.end()) {
      if (has_ghumvees_ids(call.task) && !status_of(id)) co_return -errno;
      world_.reporter.refusal("shared-mapping",
                              "a System V segment was refused, because the program has not made it "
                              "in tandem's IPC namespace: it would link replicas to an outsider");
      co_return -EACCES;
    }
    const std::shared_ptr<Attachment> attachment = attachment_of(id, found->second);
    tracee::Tracee& leader = call.task.leader().tracee;
    if (const int error = try_attaching(leader, id, flags))
      co_return leader.is_gone() ? broker::kRestartAlways : -error;
    const int64_t result =
        co_await attach(call, attachment, request_for(address, found->second.size, flags),
                        (flags & SHM_RDONLY) == 0);
    co_return result == -EEXIST ? -EINVAL : result;
  }

  loop::Co<int64_t> detach_segment(AgreedCall& call) {
    const uint64_t address = call.arg(0);
    space::AddressSpace& space = *call.process.space;
    std::vector<Span> parts;
    for (const auto& [id, segment] : segments_) {
      for (const space::Region& region :
           space.layout.regions.within(lockstep::pages(address, segment.size))) {
        if (region.held && region.held == segment.attachment.lock() &&
            region.file_offset == region.span.start - address)
          parts.push_back(region.span);
      }
    }
    for (const Span part : parts) {
      co_await lockstep::change_all(call, SYS_munmap, [part](tasks::Twin& twin) {
        return broker::Arguments{twin.local(part.start), part.size};
      });
      space.forget(part);
    }
    co_return parts.empty() ? -EINVAL : 0;
  }

  void show_attachments(Task& task, int id) {
    const auto found = segments_.find(id);
    const auto attachment = found == segments_.end() ? nullptr : found->second.attachment.lock();
    if (!attachment || !has_ghumvees_ids(task)) return;
    shmatt_t count = 0;
    for (const auto& [pid, process] : world_.processes) {
      if (process.space && !process.life.has_leader_ended())
        count += process.space->layout.regions.count_holding(attachment.get());
    }
    for (tasks::Twin* twin : task.crew) {
      // The call's only buffer is the first thing in scratch memory.
      const uint64_t status = task.process.space->hidden.scratch(*twin, task.slot).start;
      twin->tracee.memory().store(status + offsetof(shmid_ds, shm_nattch), count);
    }
  }

  tasks::World& world_;
  std::map<int, Segment> segments_;  // Those that the program has made.
};

}  // namespace

std::unique_ptr<tasks::Feature> segments(tasks::World& world) {
  return std::make_unique<Segments>(world);
}

}  // namespace tandem::sharing
