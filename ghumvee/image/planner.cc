#include "ghumvee/image/planner.h"

#include <algorithm>

#include "ghumvee/image/temp_name.h"
#include "ghumvee/image/wide_seeds.h"

namespace tandem::image {
namespace {

using broker::Span;
using Kind = Instruction::Kind;

bool has_room(const Site& site) { return site.window.size >= kJumpBytes; }

}  // namespace

Planner::Planner(Code code, const ElfFile& file, std::span<const Detour> detours)
    : code_(std::move(code)) {
  plan_detours(file, detours);
  ControlFlow flow(code_);
  for (const uint64_t address : code_.possible_inputs()) {
    const Instruction* instruction = flow.instruction_over(address);
    if (instruction != nullptr && instruction->is_hidden_input()) plan_input(flow, *instruction);
  }
  if (std::ranges::count(detours, Replacement::TempName, &Detour::replacement) != 0) {
    for (const Instruction& seed : find_temp_name_seeds(code_, flow)) plan_input(flow, seed);
  }
}

void Planner::plan_detours(const ElfFile& file, std::span<const Detour> detours) {
  file.for_each_symbol([&](std::string_view name, const Elf64_Sym& symbol) {
    const auto detour = std::ranges::find(detours, name, &Detour::symbol);
    if (detour == detours.end()) return;
    if (detour->replacement != Replacement::RandomBytes)
      return plan_seeds(file, detour->replacement, symbol);
    Site site;
    site.window = {symbol.st_value, symbol.st_size >= kJumpBytes ? kJumpBytes : 1};
    site.detour = *detour;
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
        code_.from(symbol.st_value).size() < site.window.size || is_claimed(site.window)) {
      return;
    }
    claim(site);
    inputs_.push_back(std::move(site));
  });
}

void Planner::plan_seeds(const ElfFile& file, Replacement replacement, const Elf64_Sym& symbol) {
  ControlFlow flow(code_);
  // In a program, other code than the allocator's could look the same.
  const bool is_library =
      std::ranges::count(file.segments(), PT_INTERP, &Elf64_Phdr::p_type) == 0 &&
      file.header().e_type == ET_DYN;
  std::vector<Site> sites;
  if (replacement == Replacement::HashedAddresses) {
    sites = narrow_hashed_addresses(code_, flow, {symbol.st_value, symbol.st_size});
  } else if (replacement == Replacement::SelfSeeds && is_library) {
    sites = narrow_self_seeds(code_, flow);
  }
  for (Site& site : sites) {
    if (is_claimed(site.window)) continue;
    claim(site);
    inputs_.push_back(std::move(site));
  }
}

void Planner::plan_input(ControlFlow& flow, const Instruction& input) {
  Site site = site_of(input);
  if (is_claimed(site.window)) return;
  if (input.kind != Kind::Cpuid) {
    grow_forwards(flow, site);
    grow_backwards(flow, site);
    if (!has_room(site)) {
      site = site_of(input);
      site.hop = find_hop(flow, input.address);
    }
  }
  claim(site);
  inputs_.push_back(std::move(site));
}

const Site* Planner::syscall_at(uint64_t address) {
  auto found = syscalls_.find(address);
  if (found == syscalls_.end()) {
    auto site = plan_syscall(address);
    if (!site) return nullptr;
    claim(*site);
    found = syscalls_.emplace(address, std::move(*site)).first;
  }
  return &found->second;
}

std::optional<Site> Planner::plan_syscall(uint64_t address) {
  ControlFlow flow(code_);
  const Instruction* call = flow.instruction_over(address);
  if (call == nullptr || call->address != address || call->kind != Kind::Syscall) {
    return std::nullopt;
  }
  // The `syscall` stays, so it does no harm that other paths may lead straight to it.
  const Instruction* last = flow.instruction_over(address - 1);
  if (!can_displace(last) || last->end() != address || !last->falls_through()) return std::nullopt;
  Site site = site_of(*last);
  grow_backwards(flow, site);
  if (!has_room(site) && site.window.size >= kShortJumpBytes) {
    site.hop = find_hop(flow, site.window.start);
  }
  if (!has_room(site) && !site.hop) return std::nullopt;
  site.instructions.push_back(*call);
  return site;
}

void Planner::grow_backwards(ControlFlow& flow, Site& site) const {
  while (!has_room(site) && !flow.may_be_entered(site.window.start)) {
    const Instruction* before = flow.instruction_over(site.window.start - 1);
    if (!can_displace(before) || before->end() != site.window.start || !before->falls_through()) {
      return;
    }
    site.instructions.insert(site.instructions.begin(), *before);
    site.window = {before->address, site.window.size + before->size};
  }
}

void Planner::grow_forwards(ControlFlow& flow, Site& site) const {
  while (!has_room(site) && site.instructions.back().falls_through() &&
         !flow.may_be_entered(site.window.end())) {
    const Instruction* after = flow.instruction_over(site.window.end());
    if (!can_displace(after) || after->address != site.window.end()) return;
    site.instructions.push_back(*after);
    site.window.size += after->size;
  }
}

bool Planner::can_displace(const Instruction* instruction) const {
  return instruction != nullptr && instruction->is_movable() &&
         !is_claimed({instruction->address, instruction->size});
}

// Compilers align functions and loops with no-ops, which never run if they follow a jump.
std::optional<uint64_t> Planner::find_hop(ControlFlow& flow, uint64_t from) const {
  const Span reach{from + kShortJumpBytes + INT8_MIN, 256};
  for (uint64_t address = reach.start; address != reach.end(); ++address) {
    const Span padding = flow.dead_padding_at(address);
    for (Span hop{padding.start, kJumpBytes}; hop.end() <= padding.end(); ++hop.start) {
      if (reach.contains(hop.start) && !is_claimed(hop)) return hop.start;
    }
  }
  return std::nullopt;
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
