// Makes a courier out of a clone of the leader.
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "broker/courier/host.h"
#include "broker/filter.h"
#include "broker/results.h"
#include "ghumvee/core/tasks/startup.h"
#include "ghumvee/features/delivery/couriers.h"
#include "ghumvee/platform/image/loadable.h"

extern "C" const uint8_t courier_elf_begin[], courier_elf_end[];  // NOLINT(*-avoid-c-arrays)

namespace tandem::delivery {
namespace {

using broker::kPageBytes;
using broker::Span;

constexpr uint64_t kEndOfUserSpace = (1ULL << 47U) - kPageBytes;

std::span<const uint8_t> courier_elf() { return {courier_elf_begin, courier_elf_end}; }

const image::ImageIndex& courier_index() {
  static const image::ImageIndex kIndex(courier_elf());
  return kIndex;
}

Span image_in(const space::Replica& replica) {
  return {replica.window.base + broker::kCourierImage.start, broker::kCourierImage.size};
}

// From the bottom up, its memory holds the program, a page for the settings and the filter, and
// the stack.
class Loader {
 public:
  Loader(tracee::Tracee& courier, const space::Replica& replica, Span hand_overs, Span post)
      : courier_(courier), image_(image_in(replica)), hand_overs_(hand_overs), post_(post) {}

  // False if the kernel has no memory for it, or if the courier has died.
  bool load(const courier::Settings& settings) {
    constexpr uint64_t kMemory = MAP_PRIVATE | MAP_ANONYMOUS;
    const image::Bytes program = image::flatten(courier_elf(), image_.start);
    const Span code = courier_index().code();
    // MemoryDenyWriteExecute lets no mapping become executable, so the code gets a new one.
    if (!call(SYS_mmap,
              {image_.start, image_.size, PROT_READ | PROT_WRITE, kMemory | MAP_FIXED_NOREPLACE}) ||
        !protect({image_.start, program.size()}, PROT_READ) ||
        !call(SYS_mmap,
              {image_.start + code.start, code.size, PROT_READ | PROT_EXEC, kMemory | MAP_FIXED})) {
      return false;
    }
    const UniqueFd memory(open(courier_.proc_path("mem").c_str(), O_WRONLY | O_CLOEXEC));
    if (pwrite(memory.get(), program.data(), program.size(), static_cast<off_t>(image_.start)) !=
        std::ssize(program)) {
      return false;
    }
    courier_.memory().store(settings_address(), settings);
    courier_.inject_at(image_.start + courier_index().offset_of("courier_stop"));
    return drop_leaders_memory() && open_post();
  }

  // ghumvee may have no right to ask about a process that has changed its user.
  uint64_t soft_limit(uint64_t resource) {
    const uint64_t address = image_.end() - sizeof(rlimit);
    call(SYS_getrlimit, {resource, address});
    return courier_.memory().load<rlimit>(address).rlim_cur;
  }

  bool start() {
    if (!confine()) return false;
    tracee::Registers& registers = courier_.edit_registers();
    registers.rip = image_.start + courier_index().offset_of("courier_main");
    registers.rsp = image_.end() - sizeof(uint64_t);  // As after a call.
    registers.rdi = settings_address();
    registers.orig_rax = tracee::kNoCall;
    courier_.resume();
    return true;
  }

 private:
  [[nodiscard]] uint64_t settings_address() const { return image_.start + courier_index().size(); }

  bool call(uint64_t number, const broker::Arguments& arguments) {
    return !broker::is_error(courier_.call(number, arguments));
  }
  bool protect(Span span, uint64_t protection) {
    return call(SYS_mprotect, {span.start, span.size, protection});
  }

  // The hidden zone lies below every window.
  bool drop_leaders_memory() {
    return call(SYS_munmap, {0, hand_overs_.start}) &&
           call(SYS_munmap, {hand_overs_.end(), post_.start - hand_overs_.end()}) &&
           call(SYS_munmap, {post_.end(), image_.start - post_.end()}) &&
           call(SYS_munmap, {image_.end(), kEndOfUserSpace - image_.end()});
  }

  bool open_post() {
    return protect(post_, PROT_READ) &&
           protect({post_.start, broker::Post::kLedger.end()}, PROT_READ | PROT_WRITE);
  }

  bool confine() {
    static const std::vector<sock_filter> kFilter = [] {
      std::vector<sock_filter> filter = broker::courier_filter();
      if (filter.empty()) throw_errno("build the courier's seccomp filter");
      return filter;
    }();
    const uint64_t header = settings_address() + sizeof(courier::Settings);
    const uint64_t code = header + sizeof(sock_fprog);
    courier_.memory().store(header, sock_fprog{static_cast<uint16_t>(kFilter.size()),
                                               reinterpret_cast<sock_filter*>(code)});
    courier_.memory().write(code, kFilter.data(), kFilter.size() * sizeof(sock_filter));
    return call(SYS_prctl, {PR_SET_NO_NEW_PRIVS, 1}) &&
           call(SYS_prctl, {PR_SET_SECCOMP, SECCOMP_MODE_FILTER, header});
  }

  tracee::Tracee& courier_;
  Span image_;
  Span hand_overs_;
  Span post_;
};

}  // namespace

uint64_t courier_site(const space::Replica& replica) {
  return image_in(replica).start + courier_index().offset_of("courier_call_site");
}

// With CLONE_FS it follows the leader into a chroot, and keeps no folder busy.
std::unique_ptr<space::Companion> launch_courier(tasks::World& world, tasks::Task& task,
                                                 const PostMemory& memory) {
  space::Twin& leader = task.leader();
  auto courier = space::Companion::start(world.reaper, leader, CLONE_FS, "tandem-courier");
  if (!courier) return nullptr;
  const uint64_t hidden = task.process.space->hidden.base(leader);
  static_assert(offsetof(broker::DomainState, hand_overs) == 0);
  const Span hand_overs{hidden + broker::hidden::kDomain, sizeof(broker::HandOvers)};
  const Span post{hidden + broker::hidden::kPost, memory.bytes()};
  Loader loader(courier->tracee, leader.replica, hand_overs, post);
  broker::Ledger& ledger = memory.ledger();
  if (loader.load({leader.replica.courier_token, post.start, hand_overs.start,
                   memory.post().channels(), tasks::spins_for(world),
                   world.options.has(config::Guard::CourierCopy)})) {
    ledger.has_size_limit = loader.soft_limit(RLIMIT_FSIZE) != RLIM_INFINITY;
    ledger.descriptor_limit = std::min<uint64_t>(loader.soft_limit(RLIMIT_NOFILE), INT32_MAX);
    ledger.is_busy = false;
    if (loader.start()) {
      ledger.is_open = true;
      memory.wake_courier();
      return courier;
    }
  }
  dismiss(std::move(courier), leader);
  return nullptr;
}

}  // namespace tandem::delivery
