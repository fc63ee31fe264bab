// Turns one site into a stub and the patches that lead to it, and forms no key gadget if it can.
#include <algorithm>

#include "ghumvee/platform/image/gadgets.h"
#include "ghumvee/platform/image/site.h"
#include "ghumvee/platform/image/stub_writer.h"

namespace tandem::image {
namespace {

using broker::Span;
using Kind = Instruction::Kind;

// If a distance to or from a stub forms a gadget, the stub moves by a byte, up to this many times.
constexpr size_t kMaxPadding = 3;

bool starts_with(const Site& site, Kind kind) {
  return !site.detour && !site.starts_function() && site.instructions.front().kind == kind;
}

// A wrapped function starts with `push %rsp` and a jump, and returns to that jump; see
// kWrapFunction. If it has no room for both, the push is in the stub instead.
bool returns_to_its_entry(const Site& site) {
  return site.order && site.window.size >= kWrapperEntryBytes;
}

// The bytes that lead to the stub.
Span entrance(const Site& site) {
  return returns_to_its_entry(site) ? Span{site.window.start + 1, site.window.size - 1}
                                    : site.window;
}

Bytes stub_for(const Site& site, const Code& code, uint64_t address) {
  StubWriter stub(address);
  if (site.detour && site.instructions.empty()) {
    stub.fill_with_random_bytes(*site.detour);
    return stub.bytes();
  }
  if (site.detour && site.detour->replacement == Replacement::NarrowArgument) {
    stub.narrow_argument(site.detour->narrowed_arg);
  } else if (site.detour) {
    stub.fill_argument(*site.detour);
  }
  if (site.allocator)
    stub.offer_to_allocator(site.allocator->function, site.allocator->usable_size);
  if (site.yields) stub.count_spin();
  if (returns_to_its_entry(site)) {
    stub.wrap_function(*site.order, entrance(site).start);
  } else if (site.order) {
    stub.wrap_function(*site.order);
  }
  for (const Instruction& instruction : site.instructions) {
    if (site.starts_function() && instruction.kind == Kind::Call)
      stub.push_return_address(instruction.end());
    stub.stand_in_for(instruction, code.from(instruction.address));
  }
  const Kind last = site.instructions.back().kind;
  if (last != Kind::Syscall && last != Kind::Call) stub.jump(site.window.end());
  return stub.bytes();
}

Patch filled(Span window, Bytes bytes) {
  bytes.resize(window.size, kInt3);
  return {window.start, std::move(bytes)};
}

// None if there is no room for a jump. Addresses are the file's own.
std::vector<Patch> jumps_to(uint64_t stub, const Site& site) {
  const Span window = entrance(site);
  if (starts_with(site, Kind::Call)) {  // After its prefixes, if it has any.
    Patch call{window.end() - kJumpBytes, jump(window.end() - kJumpBytes, stub)};
    call.bytes[0] = 0xe8;
    return {call};
  }
  if (window.size >= kJumpBytes) return {filled(window, jump(window.start, stub))};
  if (!site.hop) return {};
  const uint8_t distance = *site.hop - (window.start + kShortJumpBytes);
  return {{*site.hop, jump(*site.hop, stub)}, filled(window, {0xeb, distance})};
}

// No patch starts with a byte that could continue a gadget, so only what follows it matters.
bool forms_gadget(const Patch& patch, const Code& code) {
  Bytes bytes = patch.bytes;
  const ByteView after = code.from(patch.address + patch.bytes.size());
  std::ranges::copy(after.first(std::min(after.size(), kGadgetBytes - 1)),
                    std::back_inserter(bytes));
  return has_gadget(bytes);
}

struct Diversion {
  size_t padding = 0;
  Bytes stub;
  std::vector<Patch> jumps;
};

// A program can have the kernel wipe a page, so an `xrstor` must share one with its check.
size_t least_padding(const Site& site, uint64_t stub_address) {
  constexpr size_t kMaxXrstorStubBytes = 128;
  const size_t room = broker::align_up(stub_address, broker::kPageBytes) - stub_address;
  const bool has_xrstor =
      std::ranges::count(site.instructions, Kind::Xrstor, &Instruction::kind) != 0;
  return has_xrstor && room < kMaxXrstorStubBytes ? room : 0;
}

Diversion divert(const Site& site, const Code& code, uint64_t stub_address) {
  const size_t least = least_padding(site, stub_address);
  for (size_t padding = least;; ++padding) {
    Diversion diversion{padding, stub_for(site, code, stub_address + padding),
                        jumps_to(stub_address + padding, site)};
    const bool are_jumps_safe = std::ranges::none_of(
        diversion.jumps, [&](const Patch& patch) { return forms_gadget(patch, code); });
    if (padding < least + kMaxPadding && (!are_jumps_safe || has_gadget(diversion.stub))) continue;
    if (!are_jumps_safe) diversion.jumps.clear();
    return diversion;
  }
}

}  // namespace

void add_site(Rewrite& rewrite, const Site& site, const Code& code, uint64_t bias,
              uint64_t stub_address) {
  const Span window{entrance(site).start + bias, entrance(site).size};
  if (returns_to_its_entry(site))
    rewrite.patches.push_back({site.window.start + bias, {kPushStackPointer}});
  if (site.new_byte) return rewrite.patches.push_back({window.start, {*site.new_byte}});
  if (starts_with(site, Kind::Wrpkru)) {
    return rewrite.patches.push_back(filled(window, faulting_instruction()));
  }
  if (starts_with(site, Kind::Cpuid)) {
    rewrite.traps.push_back({window.start, Trap::Action::Cpuid, window.end()});
    return rewrite.patches.push_back(filled(window, {}));
  }

  const auto [padding, stub, jumps] =
      divert(site, code, stub_address + rewrite.stubs.size() - bias);
  if (jumps.empty() && starts_with(site, Kind::Call)) return;  // A trap pushes no return address.
  rewrite.stubs.insert(rewrite.stubs.end(), padding, kInt3);
  const uint64_t entry = stub_address + rewrite.stubs.size();
  std::ranges::copy(stub, std::back_inserter(rewrite.stubs));
  for (const size_t offset : find_gadgets(stub)) rewrite.gadgets.push_back(entry + offset);
  for (const auto& [address, bytes] : jumps) rewrite.patches.push_back({address + bias, bytes});
  if (!jumps.empty()) return;
  rewrite.traps.push_back({window.start, Trap::Action::Jump, entry});
  rewrite.patches.push_back(filled(window, {}));
}

}  // namespace tandem::image
