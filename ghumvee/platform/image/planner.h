// Decides which bytes give way to jumps, so that no two sites of a file overlap.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "ghumvee/platform/image/code.h"
#include "ghumvee/platform/image/code_file.h"
#include "ghumvee/platform/image/control_flow.h"
#include "ghumvee/platform/image/site.h"

namespace tandem::image {

class Planner {
 public:
  // Plans the hidden inputs, the detours and the key gadgets at once.
  Planner(Code code, const ElfFile& file, std::span<const Detour> detours, ExtraSites extras);

  [[nodiscard]] const Code& code() const { return code_; }
  [[nodiscard]] const std::vector<Site>& inputs() const { return inputs_; }
  // All that the file has, whether or not a site removes them.
  [[nodiscard]] const std::vector<uint64_t>& gadgets() const { return gadgets_; }

  // Null if the instruction is no `syscall`, or there is no safe room before it.
  const Site* syscall_at(uint64_t address);
  // Null if none of these instructions has room.
  const Site* yield_point_in(std::span<const uint64_t> loop);

 private:
  void plan_detours(ControlFlow& flow, const ElfFile& file, std::span<const Detour> detours);
  void plan_detour(ControlFlow& flow, const ElfFile& file, const Detour& detour,
                   broker::Span place);
  std::vector<Site> sites_for(ControlFlow& flow, const ElfFile& file, const Detour& detour,
                              broker::Span place) const;
  void plan_input(ControlFlow& flow, const Instruction& input);
  void plan_gadget(ControlFlow& flow, broker::Span gadget);
  std::optional<Site> plan_syscall(ControlFlow& flow, uint64_t address);
  // True if the file holds the C library.
  bool plan_wrappers(ControlFlow& flow, const ElfFile& file);
  void plan_allocator(ControlFlow& flow, const ElfFile& file);
  void plan_atomic(ControlFlow& flow, const Instruction& atomic);
  void plan_atomics_and_calls(ControlFlow& flow);

  static bool is_library(const ElfFile& file);
  // The first instructions of a function, if they can all move.
  [[nodiscard]] std::optional<Site> entry_site(ControlFlow& flow, uint64_t entry) const;
  [[nodiscard]] Site site_around(ControlFlow& flow, const Instruction& instruction) const;
  [[nodiscard]] bool moving_removes(const Instruction& instruction, broker::Span gadget) const;
  void grow_backwards(ControlFlow& flow, Site& site) const;
  void grow_forwards(ControlFlow& flow, Site& site) const;
  [[nodiscard]] bool can_displace(const Instruction* instruction) const;
  void find_hop(ControlFlow& flow, Site& site) const;

  [[nodiscard]] bool is_claimed(broker::Span span) const;
  void claim(const Site& site);
  void add_input(Site site) { claim(inputs_.emplace_back(std::move(site))); }

  Code code_;
  std::vector<Site> inputs_;
  std::vector<uint64_t> gadgets_;
  std::map<uint64_t, Site> syscalls_;
  std::map<uint64_t, Site> yield_points_;
  std::map<uint64_t, uint64_t> claims_;  // From the end of each to its start.
};

}  // namespace tandem::image
