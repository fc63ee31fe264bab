#include "ghumvee/features/forensics/addresses.h"

#include <fmt/core.h>

#include <algorithm>

#include "broker/call_table.h"
#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::forensics {
namespace {

using report::ForeignAddress;
using tasks::Twin;

// The other two bytes of an address are zero, and an overflow need not write them.
constexpr size_t kShortBytes = 6;

uint64_t short_address_at(std::string_view bytes, size_t at) {
  return broker::read_as<uint64_t>(bytes.substr(at, kShortBytes));
}

}  // namespace

Addresses::Addresses(tasks::Task& task) : task_(task) {
  for (const Twin* twin : task.crew) {
    const std::string maps = lockstep::maps_of(*twin);
    for (const std::string_view text : tracee::lines_of(maps)) {
      if (const std::optional<tracee::MapsLine> line = tracee::parse_maps_line(text))
        mappings_.at(twin->replica.index).push_back(line->span);
    }
  }
}

bool Addresses::is_valid_in(uint32_t replica, uint64_t address) const {
  const std::vector<broker::Span>& spans = mappings_.at(replica);
  const auto next = std::ranges::upper_bound(spans, address, {}, &broker::Span::start);
  return next != spans.begin() && std::prev(next)->contains(address);
}

ForeignAddress Addresses::described(uint64_t address, const Twin& owner) const {
  tracee::Registers registers{};
  registers.rip = address;
  return {.owner = static_cast<int>(owner.replica.index),
          .value = address,
          .find_place = [find_frames = lockstep::sample_stack(owner, registers)] {
            const report::Frame frame = find_frames().front();
            if (frame.function.empty()) return frame.file.empty() ? "" : frame.text;
            return frame.offset == 0 ? frame.function
                                     : fmt::format("{}+{:#x}", frame.function, frame.offset);
          }};
}

// A twin that has died has no mappings, which must not make every address foreign to it.
std::optional<ForeignAddress> Addresses::foreign_to(const Twin& twin, uint64_t address) const {
  if (mappings_.at(twin.replica.index).empty() || is_valid_in(twin.replica.index, address))
    return std::nullopt;
  const auto owner = std::ranges::find_if(
      task_.crew, [&](const Twin* other) { return is_valid_in(other->replica.index, address); });
  return owner == task_.crew.end() ? std::nullopt : std::optional(described(address, **owner));
}

// In shuffled code, the two low bytes that suit one replica lead to another page in the others.
std::optional<ForeignAddress> Addresses::meant_by_low_bytes(const Twin& twin,
                                                            uint64_t address) const {
  constexpr uint64_t kCarry = broker::kShiftPages * broker::kPageBytes;
  const uint64_t offset = address - twin.replica.window.base;
  if (!task_.process.space->layout.is_shuffled || !broker::kCodeZone.contains(offset))
    return std::nullopt;
  for (const Twin* other : task_.crew) {
    const uint64_t same = other->replica.window.base + offset;
    for (const uint64_t meant : {same, same - kCarry, same + kCarry}) {
      const space::Region* region =
          task_.process.space->layout.regions.find(other->portable(meant));
      if (task_.arrival_of(*other) != tasks::Arrival::Fault && region != nullptr && region->code)
        return described(meant, *other);
    }
  }
  return std::nullopt;
}

std::optional<ForeignAddress> Addresses::at_fault(Twin& twin) const {
  const auto address = reinterpret_cast<uint64_t>(twin.tracee.signal_info().si_addr);
  const bool has_jumped = lockstep::has_jumped_wild(twin);
  std::optional<ForeignAddress> found = foreign_to(twin, address);
  if (!found && has_jumped) found = meant_by_low_bytes(twin, address);
  if (!found) return std::nullopt;
  found->met_by = static_cast<int>(twin.replica.index);
  found->use = has_jumped ? ForeignAddress::Use::Jump : ForeignAddress::Use::Access;
  return found;
}

std::optional<ForeignAddress> Addresses::in_call(const Twin& twin) const {
  const broker::TaskState state = task_.state_in(twin);
  const broker::Arguments arguments = state.frame.arguments();
  const broker::Row& row = broker::find_row(state.number, arguments);
  for (size_t position = 0; state.busy != 0 && position < row.arg_count; ++position) {
    if (row.args.at(position).kind < broker::Kind::Address) continue;
    std::optional<ForeignAddress> found = foreign_to(twin, arguments.at(position));
    if (!found) continue;
    found->met_by = static_cast<int>(twin.replica.index);
    found->use = ForeignAddress::Use::Call;
    return found;
  }
  return std::nullopt;
}

std::optional<ForeignAddress> Addresses::met_by_twin() const {
  for (Twin* twin : task_.crew) {
    const bool has_crashed = task_.arrival_of(*twin) == tasks::Arrival::Fault;
    if (auto found = has_crashed ? at_fault(*twin) : in_call(*twin)) return found;
  }
  return std::nullopt;
}

std::optional<ForeignAddress> Addresses::find_in(std::string_view bytes) const {
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); ++at) {
    const auto word = broker::read_as<uint64_t>(bytes, at);
    if (word >> 8 * kShortBytes != 0 || word < broker::kWindowBytes) continue;
    for (const Twin* twin : task_.crew) {
      if (std::optional<ForeignAddress> found = foreign_to(*twin, word)) return found;
    }
  }
  return std::nullopt;
}

bool Addresses::are_leaked(const report::Divergence& divergence) const {
  const report::Comparison comparison(divergence);
  size_t spellers = 0;
  for (size_t index = 0; index < divergence.accounts.size(); ++index) {
    const auto [bytes, offset] = comparison.differing_bytes(index);
    const auto is_own = [&](uint64_t address) {
      const uint32_t replica = divergence.accounts[index].replica;
      const bool is_in_window = std::ranges::any_of(task_.crew, [&](const Twin* twin) {
        return twin->replica.index == replica && twin->replica.window.span().contains(address);
      });
      return is_in_window || (address >= broker::kWindowBytes && is_valid_in(replica, address));
    };
    const auto spells_own = [&](const broker::Spelling& spelling) {
      const size_t least = spelling.base == broker::kRaw.base ? kShortBytes : spelling.size;
      for (size_t start = offset - std::min(offset, least - 1);
           start <= offset && start + least <= bytes.size(); ++start) {
        if (is_own(least == kShortBytes
                       ? short_address_at(bytes, start)
                       : spelling.read(reinterpret_cast<const std::byte*>(&bytes[start]))))
          return true;
      }
      return false;
    };
    spellers += std::ranges::any_of(broker::kSpellings, spells_own) ? 1 : 0;
  }
  return spellers >= 2;
}

std::optional<size_t> offset_of(uint64_t address, std::string_view bytes) {
  for (size_t at = 0; at + kShortBytes <= bytes.size(); ++at) {
    if (address - short_address_at(bytes, at) < broker::kPageBytes) return at;
  }
  for (const std::string& text :
       {fmt::format("{:x}", address), fmt::format("{:X}", address), std::to_string(address)}) {
    if (const size_t at = bytes.find(text); at != std::string_view::npos) return at;
  }
  return std::nullopt;
}

}  // namespace tandem::forensics
