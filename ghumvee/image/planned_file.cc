#include "ghumvee/image/planned_file.h"

#include <algorithm>

#include "ghumvee/image/stub_writer.h"

namespace tandem::image {
namespace {

using broker::Span;
using Kind = Instruction::Kind;

// The part of one segment that a placement maps.
class MappedSegment {
 public:
  MappedSegment(const Code::Segment& segment, Placement placement)
      : segment_(segment.span),
        mapping_(placement.span),
        bias_(placement.span.start - placement.file_offset + segment.file_offset -
              segment.span.start) {}

  // What is added to the file's addresses.
  [[nodiscard]] uint64_t bias() const { return bias_; }

  [[nodiscard]] bool holds(Span span) const { return holds(span.start) && holds(span.end() - 1); }
  [[nodiscard]] bool holds(const Site& site) const {
    return holds(site.window) && (!site.hop || holds(Span{*site.hop, kJumpBytes}));
  }
  [[nodiscard]] bool holds(uint64_t address) const {
    return segment_.contains(address) && mapping_.contains(address + bias_);
  }

 private:
  Span segment_;
  Span mapping_;
  uint64_t bias_;
};

// An input at the edge of a mapping can still be trapped.
Site without_neighbours(const Site& site) {
  const auto input = std::ranges::find_if(site.instructions, &Instruction::is_hidden_input);
  return input != site.instructions.end() ? site_of(*input) : site;
}

Bytes stub_for(const Site& site, const Code& code, uint64_t address) {
  StubWriter stub(address);
  if (site.detour) {
    stub.fill_with_random_bytes(*site.detour);
    return stub.bytes();
  }
  for (const Instruction& instruction : site.instructions) {
    stub.stand_in_for(instruction, code.from(instruction.address));
  }
  if (site.instructions.back().kind != Kind::Syscall) stub.jump(site.window.end());
  return stub.bytes();
}

void add_site(Rewrite& rewrite, const Site& site, const Code& code, uint64_t bias,
              uint64_t stub_address) {
  const Span window{site.window.start + bias, site.window.size};
  if (site.new_byte) return rewrite.patches.push_back({window.start, {*site.new_byte}});
  const uint64_t stub = stub_address + rewrite.stubs.size();
  Bytes entry;
  if (!site.detour && site.instructions.front().kind == Kind::Cpuid) {
    rewrite.traps.push_back({window.start, Trap::Action::Cpuid, window.end()});
  } else {
    std::ranges::copy(stub_for(site, code, stub - bias), std::back_inserter(rewrite.stubs));
    if (window.size >= kJumpBytes) {
      entry = jump(window.start, stub);
    } else if (site.hop) {
      const uint64_t hop = *site.hop + bias;
      rewrite.patches.push_back({hop, jump(hop, stub)});
      entry = {0xeb, static_cast<uint8_t>(hop - (window.start + kShortJumpBytes))};
    } else {
      rewrite.traps.push_back({window.start, Trap::Action::Jump, stub});
    }
  }
  entry.resize(window.size, kInt3);
  rewrite.patches.push_back({window.start, std::move(entry)});
}

}  // namespace

Rewrite PlannedFile::rewrite_inputs(Placement placement, uint64_t stub_address) {
  Rewrite rewrite;
  for (const Code::Segment& segment : planner_.code().segments()) {
    const MappedSegment mapped(segment, placement);
    for (const Site& site : planner_.inputs()) {
      const Site fitted = mapped.holds(site) ? site : without_neighbours(site);
      if (!mapped.holds(fitted)) continue;
      add_site(rewrite, fitted, planner_.code(), mapped.bias(), stub_address);
    }
  }
  return rewrite;
}

std::optional<Rewrite> PlannedFile::rewrite_syscall(Placement placement, uint64_t site,
                                                    uint64_t stub_address) {
  for (const Code::Segment& segment : planner_.code().segments()) {
    const MappedSegment mapped(segment, placement);
    if (!mapped.holds(site - mapped.bias())) continue;
    const Site* planned = planner_.syscall_at(site - mapped.bias());
    if (planned == nullptr || !mapped.holds(*planned)) break;
    Rewrite rewrite;
    add_site(rewrite, *planned, planner_.code(), mapped.bias(), stub_address);
    return rewrite;
  }
  return std::nullopt;
}

}  // namespace tandem::image
