#include "ghumvee/platform/image/planner.h"

#include <algorithm>

#include "ghumvee/platform/image/encoding.h"
#include "ghumvee/platform/image/gadgets.h"
#include "ghumvee/platform/image/seeds.h"

namespace tandem::image {
namespace {

using broker::Span;
using Kind = Instruction::Kind;

}  // namespace

Planner::Planner(Code code, const ElfFile& file, std::span<const Detour> detours, ExtraSites extras)
    : code_(std::move(code)) {
  ControlFlow flow(code_);
  if (extras.detours_allocator) plan_allocator(flow, file);
  plan_detours(flow, file, detours);
  const bool is_libc = extras.orders_threads && plan_wrappers(flow, file);
  for (const uint64_t address : code_.possible_inputs()) {
    const Instruction* instruction = flow.instruction_over(address);
    if (instruction != nullptr && instruction->is_hidden_input()) plan_input(flow, *instruction);
  }
  if (std::ranges::count(detours, Replacement::TempName, &Detour::replacement) != 0) {
    for (const Instruction& seed : find_temp_name_seeds(code_, flow)) plan_input(flow, seed);
  }
  for (const size_t offset : find_gadgets(code_.from(code_.span().start))) {
    gadgets_.push_back(code_.span().start + offset);
    plan_gadget(flow, {gadgets_.back(), kGadgetBytes});
  }
  if (is_libc) plan_atomics_and_calls(flow);
}

bool Planner::is_library(const ElfFile& file) {
  return std::ranges::count(file.segments(), PT_INTERP, &Elf64_Phdr::p_type) == 0 &&
         file.header().e_type == ET_DYN;
}

void Planner::plan_detours(ControlFlow& flow, const ElfFile& file,
                           std::span<const Detour> detours) {
  file.for_each_symbol([&](std::string_view name, const Elf64_Sym& symbol) {
    const auto detour = std::ranges::find(detours, name, &Detour::symbol);
    if (detour != detours.end() && !name.empty() && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
      plan_detour(flow, file, *detour, {symbol.st_value, symbol.st_size});
  });
  for (const Detour& detour : detours) {
    if (detour.code.empty()) continue;
    for (const uint64_t address : code_.occurrences_of(detour.code)) {
      if (flow.instruction_at(address) != nullptr)
        plan_detour(flow, file, detour, {address, detour.code.size()});
    }
  }
}

void Planner::plan_detour(ControlFlow& flow, const ElfFile& file, const Detour& detour,
                          Span place) {
  for (Site& site : sites_for(flow, file, detour, place)) {
    if (code_.from(site.window.start).size() >= site.window.size && !is_claimed(site.window))
      add_input(std::move(site));
  }
}

std::vector<Site> Planner::sites_for(ControlFlow& flow, const ElfFile& file, const Detour& detour,
                                     Span place) const {
  constexpr uint64_t kLandingMarkBytes = 4;
  Site site;
  switch (detour.replacement) {
    case Replacement::RandomBytes:
      site.window = {place.start, place.size >= kJumpBytes ? kJumpBytes : 1};
      break;
    case Replacement::RandomInput:
    case Replacement::NarrowArgument:
      if (Encoding(code_.from(place.start)).is_landing_mark()) place.start += kLandingMarkBytes;
      if (!can_displace(flow.instruction_at(place.start))) return {};
      site = site_of(*flow.instruction_at(place.start));
      grow_forwards(flow, site);
      break;
    case Replacement::NarrowMove: return narrow_move(code_, place.start);
    case Replacement::HashedAddresses: return narrow_hashed_addresses(code_, flow, place);
    case Replacement::SelfSeeds:
      // A program's own code could look like jemalloc's seeds.
      return is_library(file) ? narrow_self_seeds(code_, flow) : std::vector<Site>();
    case Replacement::TempName: return {};
  }
  site.detour = detour;
  return {site};
}

void Planner::plan_input(ControlFlow& flow, const Instruction& input) {
  if (is_claimed({input.address, input.size})) return;
  add_input(input.kind == Kind::Cpuid ? site_of(input) : site_around(flow, input));
}

// It is enough to change one of the instructions that hold the gadget's bytes.
void Planner::plan_gadget(ControlFlow& flow, Span gadget) {
  if (is_claimed(gadget)) return;
  std::optional<Site> best;
  for (uint64_t address = gadget.start; address != gadget.end(); ++address) {
    const Instruction* holder = flow.instruction_over(address);
    if (holder == nullptr || is_claimed({holder->address, holder->size})) continue;
    if (holder->kind == Kind::Wrpkru || holder->kind == Kind::Call) {
      best = site_of(*holder);
      break;
    }
    if (moving_removes(*holder, gadget)) best = site_around(flow, *holder);
    if (best && best->has_room()) break;
  }
  if (!best) return;
  best->removes_gadget = true;
  add_input(std::move(*best));
}

// Whether the gadget is gone once the instruction runs from a stub. A stub keeps instructions
// apart, has other distances, and can load a constant in two steps.
bool Planner::moving_removes(const Instruction& instruction, Span gadget) const {
  if (!instruction.is_movable()) return instruction.kind == Kind::Xrstor;
  const Span distance{instruction.address + instruction.displacement_at, sizeof(int32_t)};
  return gadget.start < instruction.address || gadget.end() > instruction.end() ||
         instruction.kind != Kind::Movable ||
         (instruction.displacement_at != 0 && distance.overlaps(gadget)) ||
         Encoding(code_.from(instruction.address)).loads_constant();
}

Site Planner::site_around(ControlFlow& flow, const Instruction& instruction) const {
  Site site = site_of(instruction);
  grow_forwards(flow, site);
  grow_backwards(flow, site);
  if (site.has_room()) return site;
  site = site_of(instruction);
  find_hop(flow, site);
  return site;
}

const Site* Planner::syscall_at(uint64_t address) {
  auto found = syscalls_.find(address);
  if (found == syscalls_.end()) {
    ControlFlow flow(code_);
    auto site = plan_syscall(flow, address);
    if (!site) return nullptr;
    claim(*site);
    found = syscalls_.emplace(address, std::move(*site)).first;
  }
  return &found->second;
}

// One that is a single instruction comes first, since no task can have been stopped inside it.
const Site* Planner::yield_point_in(std::span<const uint64_t> loop) {
  for (const uint64_t address : loop) {
    if (const auto found = yield_points_.find(address); found != yield_points_.end())
      return &found->second;
  }
  ControlFlow flow(code_);
  for (const bool may_grow : {false, true}) {
    for (const uint64_t address : loop) {
      if (!can_displace(flow.instruction_at(address))) continue;
      Site site = site_of(*flow.instruction_at(address));
      may_grow ? grow_forwards(flow, site) : find_hop(flow, site);
      if (!site.has_room() && !site.hop) continue;
      site.yields = true;
      claim(site);
      return &(yield_points_[address] = std::move(site));
    }
  }
  return nullptr;
}

std::optional<Site> Planner::plan_syscall(ControlFlow& flow, uint64_t address) {
  const Instruction* call = flow.instruction_at(address);
  if (call == nullptr || call->kind != Kind::Syscall) return std::nullopt;
  // The `syscall` stays, so it does no harm that other paths may lead straight to it.
  const Instruction* last = flow.instruction_before(address);
  if (!can_displace(last) || !last->falls_through()) return std::nullopt;
  Site site = site_of(*last);
  grow_backwards(flow, site);
  find_hop(flow, site);
  if (!site.has_room() && !site.hop) return std::nullopt;
  site.instructions.push_back(*call);
  return site;
}

void Planner::grow_backwards(ControlFlow& flow, Site& site) const {
  while (!site.has_room() && !flow.may_be_entered(site.window.start)) {
    const Instruction* before = flow.instruction_before(site.window.start);
    if (!can_displace(before) || !before->falls_through()) return;
    site.instructions.insert(site.instructions.begin(), *before);
    site.window = {before->address, site.window.size + before->size};
  }
}

void Planner::grow_forwards(ControlFlow& flow, Site& site) const {
  while (!site.has_room() && site.instructions.back().falls_through() &&
         !flow.may_be_entered(site.window.end())) {
    const Instruction* after = flow.instruction_at(site.window.end());
    if (!can_displace(after)) return;
    site.instructions.push_back(*after);
    site.window.size += after->size;
  }
}

bool Planner::can_displace(const Instruction* instruction) const {
  return instruction != nullptr && instruction->is_movable() &&
         !is_claimed({instruction->address, instruction->size});
}

// Where only a short jump fits, it leads to a long one in padding nearby. Compilers align functions
// and loops with no-ops, which never run if they follow a jump.
void Planner::find_hop(ControlFlow& flow, Site& site) const {
  if (site.has_room() || site.window.size < kShortJumpBytes) return;
  const Span reach{site.window.start + kShortJumpBytes + INT8_MIN, 256};
  for (uint64_t address = reach.start; address != reach.end(); ++address) {
    const Span padding = flow.dead_padding_at(address);
    for (Span hop{padding.start, kJumpBytes}; hop.end() <= padding.end(); ++hop.start) {
      if (!reach.contains(hop.start) || is_claimed(hop)) continue;
      site.hop = hop.start;
      return;
    }
  }
}

bool Planner::is_claimed(Span span) const {
  const auto next = claims_.upper_bound(span.start);
  return next != claims_.end() && next->second < span.end();
}

void Planner::claim(const Site& site) {
  claims_[site.window.end()] = site.window.start;
  if (site.hop) claims_[*site.hop + kJumpBytes] = *site.hop;
}

}  // namespace tandem::image
