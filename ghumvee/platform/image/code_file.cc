#include "ghumvee/platform/image/code_file.h"

#include <algorithm>
#include <map>

#include "ghumvee/platform/image/gadgets.h"
#include "ghumvee/platform/image/planner.h"
#include "ghumvee/platform/image/site.h"

namespace tandem::image {
namespace {

using broker::Span;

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

  // Where the part lies.
  [[nodiscard]] Span span() const {
    const Span whole{segment_.start + bias_, segment_.size};
    if (!whole.overlaps(mapping_)) return {};
    const uint64_t start = mapping_.contains(whole.start) ? whole.start : mapping_.start;
    return {start, std::min(whole.end() - start, mapping_.end() - start)};
  }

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

// If a site reaches past the edge of a mapping, its main instruction alone may still fit.
Site without_neighbours(const Site& site) {
  const auto input = std::ranges::find_if(site.instructions, [](const Instruction& instruction) {
    return instruction.is_hidden_input() || instruction.opens_key() ||
           instruction.kind == Instruction::Kind::Atomic;
  });
  return input != site.instructions.end() ? site_of(*input) : site;
}

void sort_out_gadgets(Rewrite& rewrite, const MappedSegment& mapped,
                      const std::vector<uint64_t>& gadgets) {
  std::map<uint64_t, uint64_t> patched;  // From the end of each patch to its start.
  for (const auto& [address, bytes] : rewrite.patches) patched[address + bytes.size()] = address;
  for (const uint64_t gadget : gadgets) {
    const uint64_t address = gadget + mapped.bias();
    const auto next = patched.upper_bound(address);
    const bool is_gone = next != patched.end() && next->second < address + kGadgetBytes;
    if (mapped.holds(gadget))
      (is_gone ? rewrite.removed_gadgets : rewrite.gadgets).push_back(address);
  }
}

}  // namespace

CodeFile::CodeFile(std::unique_ptr<Planner> planner) : planner_(std::move(planner)) {}
CodeFile::~CodeFile() = default;

bool CodeFile::has_detoured_allocator() const {
  return std::ranges::any_of(planner_->inputs(),
                             [](const Site& site) { return site.allocator.has_value(); });
}

Rewrite CodeFile::rewrite_inputs(Placement placement, uint64_t stub_address, Gadgets gadgets) {
  Rewrite rewrite;
  for (const Code::Segment& segment : planner_->code().segments()) {
    const MappedSegment mapped(segment, placement);
    for (const Site& site : planner_->inputs()) {
      if (site.removes_gadget && gadgets == Gadgets::Keep) continue;
      const Site fitted = mapped.holds(site) ? site : without_neighbours(site);
      if (!mapped.holds(fitted)) continue;
      add_site(rewrite, fitted, planner_->code(), mapped.bias(), stub_address);
    }
    sort_out_gadgets(rewrite, mapped, planner_->gadgets());
    if (mapped.span().size > rewrite.analysed.size) rewrite.analysed = mapped.span();
  }
  return rewrite;
}

std::optional<Rewrite> CodeFile::rewrite_syscall(Placement placement, uint64_t site,
                                                 uint64_t stub_address) {
  for (const Code::Segment& segment : planner_->code().segments()) {
    const MappedSegment mapped(segment, placement);
    if (!mapped.holds(site - mapped.bias())) continue;
    const Site* planned = planner_->syscall_at(site - mapped.bias());
    if (planned == nullptr || !mapped.holds(*planned)) break;
    Rewrite rewrite;
    add_site(rewrite, *planned, planner_->code(), mapped.bias(), stub_address);
    if (!rewrite.gadgets.empty() || !rewrite.traps.empty()) break;
    return rewrite;
  }
  return std::nullopt;
}

std::optional<YieldPoint> CodeFile::yield_point_in(Placement placement,
                                                   std::span<const uint64_t> loop,
                                                   uint64_t stub_address) {
  for (const Code::Segment& segment : planner_->code().segments()) {
    const MappedSegment mapped(segment, placement);
    std::vector<uint64_t> in_file;
    for (const uint64_t address : loop) {
      if (mapped.holds(address - mapped.bias())) in_file.push_back(address - mapped.bias());
    }
    const Site* planned = planner_->yield_point_in(in_file);
    if (planned == nullptr || !mapped.holds(*planned)) continue;
    YieldPoint point{planned->window.start + mapped.bias(), {}};
    add_site(point.rewrite, *planned, planner_->code(), mapped.bias(), stub_address);
    if (point.rewrite.gadgets.empty() && point.rewrite.traps.empty()) return point;
  }
  return std::nullopt;
}

}  // namespace tandem::image
