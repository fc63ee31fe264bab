#include "ghumvee/space/patcher.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "broker/hidden_layout.h"
#include "ghumvee/base/error.h"

namespace tandem::space {
namespace {

using broker::kGiB;
using broker::kKiB;

constexpr uint64_t kAreaBytes = 256 * kKiB;
constexpr uint64_t kRoomForCallSites = 64 * kKiB;
constexpr uint64_t kStubAlignment = 16;
constexpr uint32_t kTrapsBeforeRewrite = 3;

// Where stubs can lie and still be reached by a 32-bit jump.
Span reach_of(Span code) {
  const uint64_t lowest = broker::kPortableWindow.contains(code.start)
                              ? broker::kPortableWindow.start + broker::kMonitorWindowBytes
                              : 0x10000;
  const uint64_t start = std::max(code.end(), lowest + kGiB) - kGiB;
  return {start, code.start + kGiB - start};
}

class CodeWriter {
 public:
  explicit CodeWriter(Twin& twin)
      : twin_(twin), memory_(open(twin.tracee.proc_path("mem").c_str(), O_WRONLY | O_CLOEXEC)) {}

  void write(uint64_t address, const image::Bytes& bytes) {
    const ssize_t size =
        pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address));
    if (size != std::ssize(bytes)) require(twin_, size < 0 ? -errno : -EIO, "rewrite code");
  }

  void apply(const image::Rewrite& rewrite, uint64_t stub) {
    write(twin_.local(stub), rewrite.stubs);
    for (const image::Patch& patch : rewrite.patches)
      write(twin_.local(patch.address), patch.bytes);
  }

 private:
  Twin& twin_;
  UniqueFd memory_;
};

}  // namespace

void write_code(Twin& twin, uint64_t address, const image::Bytes& bytes) {
  CodeWriter(twin).write(address, bytes);
}

Patcher::StubArea* Patcher::area_near(Span code, uint64_t bytes) {
  const Span reach = reach_of(code);
  const auto found = std::ranges::find_if(areas_, [&](const StubArea& area) {
    return reach.contains(area.span.start) && reach.contains(area.span.end()) &&
           area.span.size - area.used >= bytes;
  });
  return found == areas_.end() ? nullptr : &*found;
}

Patcher::StubArea& Patcher::add_area(const Crew& crew, Layout& layout, Span code, uint64_t bytes) {
  const uint64_t size = broker::align_up(bytes, kAreaBytes);
  const Span reach = reach_of(code);
  // Below the code if possible, since a heap may grow above it.
  auto start =
      layout.regions.find_room({reach.start, code.start - reach.start}, size, broker::kPageBytes);
  if (!start) start = layout.regions.find_room(reach, size, broker::kPageBytes);
  if (!start) throw Error("cannot rewrite code: there is no free memory near it");
  call_in_all(crew, SYS_mmap, "map stubs", [&](Twin& twin) {
    return Arguments{twin.local(*start), size, PROT_READ | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE};
  });
  layout.regions.add({{*start, size}});
  return areas_.emplace_back(StubArea{{*start, size}});
}

void Patcher::prepare(const Crew& crew, Layout& layout, const Region& code) {
  const image::Placement placement{code.span, code.file_offset};
  const uint64_t bytes = code.code->rewrite_inputs(placement, code.span.start).stubs.size();
  StubArea* area = area_near(code.span, bytes + kRoomForCallSites);
  if (area == nullptr) area = &add_area(crew, layout, code.span, bytes + kRoomForCallSites);

  const uint64_t stub = area->span.start + area->used;
  const image::Rewrite rewrite = code.code->rewrite_inputs(placement, stub);
  if (rewrite.patches.empty()) return;
  area->used += broker::align_up(bytes, kStubAlignment);
  for (Twin* twin : crew) CodeWriter(*twin).apply(rewrite, stub);
  for (const image::Trap& trap : rewrite.traps) traps_[trap.address] = trap;
}

// The other tasks of this replica are all inside IP-MON, so none is in the code that changes.
void Patcher::note_trapped_call(Twin& twin, const Layout& layout, uint64_t site) {
  const Region* region = layout.regions.find(site);
  if (region == nullptr || !region->code) return;
  Site& state = sites_[site];
  if (state.traps <= kTrapsBeforeRewrite && ++state.traps == kTrapsBeforeRewrite) {
    StubArea* area = area_near(region->span, image::kMaxSyscallStubBytes);
    if (area == nullptr) return;
    state.stub = area->span.start + area->used;
    state.rewrite =
        region->code->rewrite_syscall({region->span, region->file_offset}, site, state.stub);
    if (state.rewrite) area->used += broker::align_up(state.rewrite->stubs.size(), kStubAlignment);
  }
  const uint32_t replica = 1U << twin.replica.index;
  if (!state.rewrite || (state.rewritten_in & replica) != 0) return;
  state.rewritten_in |= replica;
  CodeWriter(twin).apply(*state.rewrite, state.stub);
}

const image::Trap* Patcher::trap_at(uint64_t address) const {
  const auto found = traps_.find(address);
  return found == traps_.end() ? nullptr : &found->second;
}

void Patcher::forget(Span span) {
  traps_.erase(traps_.lower_bound(span.start), traps_.lower_bound(span.end()));
  sites_.erase(sites_.lower_bound(span.start), sites_.lower_bound(span.end()));
}

}  // namespace tandem::space
