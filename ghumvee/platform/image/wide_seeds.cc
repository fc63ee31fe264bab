#include "ghumvee/platform/image/wide_seeds.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

namespace tandem::image {
namespace {

constexpr uint64_t kKnuthMultiplier = 6364136223846793005;
constexpr uint8_t kRexWide = 0x08;

Site with_byte(uint64_t address, uint8_t byte) {
  Site site;
  site.window = {address, 1};
  site.new_byte = byte;
  return site;
}

bool starts_instruction(ControlFlow& flow, uint64_t address) {
  const Instruction* instruction = flow.instruction_over(address);
  return instruction != nullptr && instruction->address == address;
}

// A 64-bit instruction whose operands are a register and `offset(base)`.
struct FieldAccess {
  uint8_t reg = 0;
  uint8_t base = 0;
  int32_t offset = 0;
};

std::optional<FieldAccess> field_access(ByteView bytes, ByteView opcode) {
  size_t at = 1 + opcode.size();
  if (bytes.size() < at + 6 || (bytes[0] & 0xfa) != 0x48 ||
      !std::ranges::equal(bytes.subspan(1, opcode.size()), opcode)) {
    return std::nullopt;
  }
  const uint8_t modrm = bytes[at++];
  const int mode = modrm >> 6;
  if (mode == 0 || mode == 3 || ((modrm & 7) == 4 && bytes[at++] != 0x24)) return std::nullopt;
  FieldAccess access{static_cast<uint8_t>((modrm >> 3 & 7) | (bytes[0] & 4) << 1),
                     static_cast<uint8_t>((modrm & 7) | (bytes[0] & 1) << 3),
                     static_cast<int8_t>(bytes[at])};
  if (mode == 2) std::memcpy(&access.offset, &bytes[at], sizeof access.offset);
  return access;
}

// The offsets of the fields that are multiplied: loaded just before the constant, or right by it.
std::set<int32_t> generator_offsets(const Code& code, ControlFlow& flow) {
  constexpr std::array<uint8_t, 1> kLoad{0x8b};
  constexpr std::array<uint8_t, 2> kMultiply{0x0f, 0xaf};
  constexpr uint8_t kStackPointer = 4;
  // Lists, whose heads also point to themselves, come first in jemalloc's structures.
  constexpr int32_t kLeastOffset = 0x60;
  std::set<int32_t> offsets;
  for (const uint64_t constant : code.occurrences_of(kKnuthMultiplier)) {
    const Instruction* load = flow.instruction_over(constant);
    if (load == nullptr) continue;
    const uint64_t start = load->address;
    std::optional<FieldAccess> access = field_access(code.from(load->end()), kMultiply);
    if (const Instruction* before = flow.instruction_over(start - 1);
        !access && before != nullptr) {
      access = field_access(code.from(before->address), kLoad);
    }
    if (access && access->base != kStackPointer && access->offset >= kLeastOffset)
      offsets.insert(access->offset);
  }
  return offsets;
}

}  // namespace

// The first word that it hashes is the address of the state, so a length of 4 keeps a seed that
// an outsider cannot know.
std::vector<Site> narrow_hashed_addresses(const Code& code, ControlFlow& flow,
                                          broker::Span function) {
  constexpr uint8_t kMoveToSecondArgument = 0xbe;
  std::vector<Site> sites;
  for (uint64_t address = function.start; address < function.end(); ++address) {
    const ByteView bytes = code.from(address);
    uint32_t length = 0;
    if (bytes.size() <= sizeof length) break;
    std::memcpy(&length, &bytes[1], sizeof length);
    if (bytes[0] == kMoveToSecondArgument && (length == 3 * 8 || length == 4 * 8) &&
        starts_instruction(flow, address)) {
      sites.push_back(with_byte(address + 1, sizeof(uint32_t)));
    }
  }
  if (sites.size() > 1) sites.clear();  // Not the code that is known.
  return sites;
}

// The upper half of the field is still zero, or is an earlier draw.
std::vector<Site> narrow_self_seeds(const Code& code, ControlFlow& flow) {
  constexpr std::array<uint8_t, 1> kStore{0x89};
  const std::set<int32_t> offsets = generator_offsets(code, flow);
  std::vector<Site> sites;
  for (uint64_t address = code.span().start; !offsets.empty() && address < code.span().end();
       ++address) {
    const ByteView bytes = code.from(address);
    const std::optional<FieldAccess> store = field_access(bytes, kStore);
    if (store && store->reg == store->base && offsets.contains(store->offset) &&
        starts_instruction(flow, address)) {
      sites.push_back(with_byte(address, bytes[0] & ~kRexWide));
    }
  }
  return sites;
}

}  // namespace tandem::image
