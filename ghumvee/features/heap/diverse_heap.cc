#include "ghumvee/features/heap/diverse_heap.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "broker/gate.h"
#include "broker/results.h"
#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/core/space/code_memory.h"
#include "ghumvee/features/heap/diagnosis.h"
#include "ghumvee/platform/base/random.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/image/loadable.h"

extern "C" const uint8_t heap_elf_begin[], heap_elf_end[];  // NOLINT(*-avoid-c-arrays)

namespace tandem::heap {
namespace {

using broker::kPageBytes;
using broker::Span;
using layout::Request;
using tasks::Task;
using tasks::Twin;

constexpr uint64_t kReadWrite = PROT_READ | PROT_WRITE;

bool has_heap(const Twin& twin) { return twin.replica.window.has_own_heap != 0; }
uint64_t base_of(const Twin& twin) { return layout::base_in(twin.replica.window); }

// Whatever a follower asks for, all that it can get is private memory in its own zone.
int64_t map(Twin& twin, Span offsets, uint64_t protection = kReadWrite) {
  constexpr uint64_t kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_NORESERVE;
  if (offsets.size == 0) return 0;
  return twin.tracee.call(SYS_mmap,
                          {base_of(twin) + offsets.start, offsets.size, protection, kFlags});
}

bool purge(Twin& twin, Span offsets) {
  const uint64_t start = base_of(twin) + offsets.start;
  return twin.tracee.call(SYS_madvise, {start, offsets.size, MADV_DONTNEED}) == 0;
}

bool protect_slot(Twin& twin, uint64_t offset, uint64_t protection) {
  const layout::Place place = layout::place_at(offset);
  return place && twin.tracee.call(SYS_mprotect, {base_of(twin) + place.slot_offset(),
                                                  place.shape().slot_bytes, protection}) == 0;
}

Span pages_between(uint64_t start, uint64_t end) {
  start = broker::align_up(start, kPageBytes);
  return {start, broker::align_up(end, kPageBytes) - start};
}

struct Slabs {
  Span pages;
  Span records;
};

std::optional<Slabs> slabs_named_by(const tracee::Registers& request) {
  if (request.rsi >= layout::kClasses || request.rdx >= request.r10 ||
      request.r10 > layout::kShapes.at(request.rsi).most_slabs)
    return std::nullopt;
  const layout::Place from{static_cast<uint32_t>(request.rsi), static_cast<uint32_t>(request.rdx)};
  const layout::Place to{from.size_class, static_cast<uint32_t>(request.r10)};
  return Slabs{pages_between(from.slab_offset(), to.slab_offset()),
               pages_between(from.record_offset(), to.record_offset())};
}

class DiverseHeap final : public tasks::Feature {
 public:
  explicit DiverseHeap(tasks::World& world) : world_(world) {
    for (space::Replica& replica : world.replicas)
      replica.window.has_own_heap = replica.leads() ? 0 : 1;
  }

  void before_load(space::LoadSettings& settings, bool /*is_first_program*/) override {
    settings.kept_free = {broker::kPortableWindow.start + layout::kZone.start, layout::kZone.size};
  }

  void on_program(Task& task, const space::LoadedProgram& program) override {
    for (Twin* twin : task.survivors()) {
      if (has_heap(*twin)) install(*twin);
    }
    warn_unless_reached(task.leader(), program.of(task.leader()));
  }

  void on_start(Task& task, broker::TaskState& /*state*/) override {
    for (Twin* twin : task.crew) {
      if (!has_heap(*twin)) continue;
      twin->tracee.memory().store(space::HiddenRegion::cell(*twin, task.slot) + CELL_ALLOCATOR,
                                  base_of(*twin) + entry_);
    }
  }

  // Code in these heaps would be at other places than ghumvee knows of, and go unsearched.
  loop::Co<std::optional<int64_t>> before_call(Task& task, const broker::Capture& call) override {
    const auto names_own_heap = [](Twin* twin) {
      return has_heap(*twin) && layout::place_at(twin->tracee.registers().rdi - base_of(*twin));
    };
    if (call.row->act != broker::Act::Protect || (call.compared[2] & PROT_EXEC) == 0 ||
        std::ranges::none_of(task.crew, names_own_heap))
      co_return std::nullopt;
    world_.reporter.refusal("executable-heap",
                            "a block of the heap was not made executable; that needs --heap same");
    co_return -EACCES;
  }

  bool on_trapped_call(Task& task, Twin& twin) override {
    const tracee::Registers registers = twin.tracee.registers();
    if (!has_heap(twin) || registers.rip != base_of(twin) + request_site_) return false;
    if (registers.rdi == static_cast<uint64_t>(Request::Fail)) {
      stop_for_misuse(task, twin, registers);
    } else {
      twin.tracee.return_from_call(serve(twin, registers) ? 0 : -ENOMEM);
    }
    return true;
  }

  void on_parting(Task& task, tasks::Parting& parting) override {
    if (!parting.divergence) return;
    report::Divergence& divergence = *parting.divergence;
    if (misuse_) {
      const auto account =
          std::ranges::find(divergence.accounts, misuse_->replica, &report::Account::replica);
      if (account != divergence.accounts.end()) account->find_backtrace = misuse_->find_backtrace;
      divergence.find_heap_error = std::exchange(misuse_, std::nullopt)->find_error;
    } else if (task.process.space) {
      divergence.find_heap_error = diagnose(world_, task, parting);
    }
  }

 private:
  struct ReportedMisuse {
    int replica = 0;
    FindHeapError find_error;
    std::function<std::vector<report::Frame>()> find_backtrace;
  };

  // No two replicas share a filler. None is text or zero, or makes a word that is an address.
  [[nodiscard]] uint8_t filler_for(const Twin& twin) const {
    return 0xc1 + first_filler_ * broker::kMaxReplicas + twin.replica.index;
  }

  void install(Twin& twin) {
    const layout::Settings settings{random_word(), world_.options.heap.quarantine_bytes,
                                    filler_for(twin), world_.options.heap.has_fences};
    const uint64_t end = layout::kQuarantine + settings.most_held_blocks() * sizeof(uint64_t);
    space::require(twin, map(twin, {0, index_.size()}, PROT_READ | PROT_EXEC), "map an allocator");
    space::require(twin, map(twin, pages_between(layout::kControl, end)), "map a heap");
    space::CodeMemory(twin).write(base_of(twin), image::flatten(elf_, base_of(twin)));
    twin.tracee.memory().store(base_of(twin) + layout::kControl, settings);
  }

  // A program with a loader gets its allocator later, from a library.
  void warn_unless_reached(const Twin& twin, const space::LoadedProgram& program) {
    const auto has_allocator = [](const space::Region& region) {
      return region.code && region.code->has_detoured_allocator();
    };
    if (program.objects.size() != 1 ||
        std::ranges::any_of(program.space->layout.regions.within(program.objects.front().second),
                            has_allocator))
      return;
    world_.reporter.warning(
        "same-heap", fmt::format("{} is linked statically and has no allocator that tandem knows, "
                                 "so its heap is the same in every replica",
                                 read_link(twin.tracee.proc_path("exe"))));
  }

  bool serve(Twin& twin, const tracee::Registers& registers) {
    const auto request = static_cast<Request>(registers.rdi);
    if (request == Request::Fence) return protect_slot(twin, registers.rsi, PROT_NONE);
    if (request == Request::Unfence) return protect_slot(twin, registers.rsi, kReadWrite);
    const std::optional<Slabs> slabs = slabs_named_by(registers);
    if (request == Request::Purge) return slabs && purge(twin, slabs->pages);
    if (request == Request::Grow && slabs && !broker::is_error(map(twin, slabs->pages)) &&
        !broker::is_error(map(twin, slabs->records)))
      return true;
    if (!twin.tracee.is_gone()) {
      world_.reporter.warning("same-heap",
                              "a follower's heap has no more room for blocks of some size, so "
                              "further ones lie as in the leader");
    }
    return false;
  }

  void stop_for_misuse(Task& task, Twin& twin, tracee::Registers registers) {
    registers.rip = twin.tracee.memory().load<uint64_t>(registers.rsp) - 1;
    registers.rsp += sizeof(uint64_t);
    misuse_ = {static_cast<int>(twin.replica.index),
               describe_misuse(twin, registers.rsi, registers.rdx),
               lockstep::sample_stack(twin, registers)};
    lockstep::fail_with_leader(world_, task, twin, report::Reason::Heap,
                               "found the error when the block was to be freed");
  }

  tasks::World& world_;
  image::ByteView elf_{heap_elf_begin, heap_elf_end};
  image::ImageIndex index_{elf_};
  uint64_t entry_ = index_.offset_of("heap_entry");
  uint64_t request_site_ = index_.offset_of("heap_request_site");
  uint64_t first_filler_ = random_below(7);
  std::optional<ReportedMisuse> misuse_;
};

}  // namespace

std::unique_ptr<tasks::Feature> diverse_heap(tasks::World& world) {
  if (!world.options.heap.is_diverse || world.options.replicas == 1) return nullptr;
  return std::make_unique<DiverseHeap>(world);
}

}  // namespace tandem::heap
