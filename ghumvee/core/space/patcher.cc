#include "ghumvee/core/space/patcher.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "broker/hidden_layout.h"
#include "ghumvee/core/space/code_memory.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::space {
namespace {

using broker::kKiB;

constexpr uint64_t kAreaBytes = 256 * kKiB;
constexpr uint64_t kRoomForCallSites = 64 * kKiB;
constexpr uint64_t kStubAlignment = 16;
constexpr uint32_t kTrapsBeforeRewrite = 3;

}  // namespace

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
  const std::optional<uint64_t> start = layout.place_stubs(code, size);
  if (!start) throw Error("cannot rewrite code: there is no free memory near it");
  call_in_all(crew, SYS_mmap, "map stubs", [&](Twin& twin) {
    return Arguments{twin.local(*start), size, PROT_READ | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE};
  });
  layout.regions.add({.span = {*start, size}, .may_execute = true});
  return areas_.emplace_back(StubArea{{*start, size}});
}

image::Rewrite Patcher::prepare(const Crew& crew, Layout& layout, const Region& code,
                                image::Gadgets gadgets) {
  const image::Placement placement{code.span, code.file_offset};
  const uint64_t bytes =
      code.code->rewrite_inputs(placement, code.span.start, gadgets).stubs.size() +
      kRoomForCallSites;
  StubArea* area = area_near(code.span, bytes);
  if (area == nullptr) area = &add_area(crew, layout, code.span, bytes);

  const uint64_t stub = area->span.start + area->used;
  image::Rewrite rewrite = code.code->rewrite_inputs(placement, stub, gadgets);
  if (rewrite.patches.empty()) return rewrite;
  if (rewrite.stubs.size() > bytes) throw Error("cannot rewrite code: its stubs do not fit");
  area->used += broker::align_up(rewrite.stubs.size(), kStubAlignment);
  rewrite.stub_address = stub;
  for (Twin* twin : crew) CodeMemory(*twin).apply(rewrite, stub);
  for (const image::Trap& trap : rewrite.traps) traps_[trap.address] = trap;
  return rewrite;
}

// The other tasks of this replica are all inside IP-MON, so none is in the code that changes.
void Patcher::note_trapped_call(Twin& twin, const Layout& layout, uint64_t site) {
  const Region* region = layout.regions.find(site);
  if (keeps_call_sites_ || region == nullptr || !region->code) return;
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
  // Without the rewrite the site is only slow.
  std::optional<CodeMemory> memory = CodeMemory::try_open(twin);
  if (!memory) return;
  state.rewritten_in |= replica;
  memory->apply(*state.rewrite, state.stub);
}

std::optional<image::YieldPoint> Patcher::plan_yield_point(const Layout& layout,
                                                           std::span<const uint64_t> loop) {
  const Region* region = layout.regions.find(loop.front());
  if (region == nullptr || !region->code) return std::nullopt;
  StubArea* area = area_near(region->span, image::kMaxYieldStubBytes);
  if (area == nullptr) return std::nullopt;
  const uint64_t stub = area->span.start + area->used;
  std::optional<image::YieldPoint> point =
      region->code->yield_point_in({region->span, region->file_offset}, loop, stub);
  if (!point || point->rewrite.stubs.size() > image::kMaxYieldStubBytes) return std::nullopt;
  point->rewrite.stub_address = stub;
  return point;
}

void Patcher::add_yield_point(const Crew& crew, const image::YieldPoint& point) {
  for (StubArea& area : areas_) {
    if (area.span.contains(point.rewrite.stub_address))
      area.used += broker::align_up(point.rewrite.stubs.size(), kStubAlignment);
  }
  for (Twin* twin : crew) CodeMemory(*twin).apply(point.rewrite, point.rewrite.stub_address);
  yield_points_.push_back(point);
}

std::optional<uint64_t> Patcher::yield_point_behind(uint64_t address) const {
  for (const auto& [place, rewrite] : yield_points_) {
    if (Span{rewrite.stub_address, rewrite.stubs.size()}.contains(address)) return place;
  }
  return std::nullopt;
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
