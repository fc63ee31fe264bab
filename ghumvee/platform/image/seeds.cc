#include "ghumvee/platform/image/seeds.h"

#include <algorithm>
#include <array>
#include <set>

namespace tandem::image {
namespace {

// The generators are found by the constants that they multiply by.
constexpr uint64_t kTempNameMultiplier = 2862933555777941757;
constexpr uint64_t kJemallocMultiplier = 6364136223846793005;

constexpr uint8_t kRexW = 0x48;
constexpr uint8_t kWideBit = 0x08;  // Of a REX prefix.

// The register of `lea N(%rsp),REGISTER` or `lea N(%rbp),REGISTER`.
std::optional<uint8_t> stack_address_register(ByteView bytes) {
  if (bytes.size() < 4 || (bytes[0] & ~4) != kRexW || bytes[1] != 0x8d) return std::nullopt;
  const bool from_rsp = (bytes[2] & 7) == 4 && bytes[3] == 0x24;
  const bool from_rbp = (bytes[2] & 7) == 5 && bytes[2] >= 0x40;
  if (!from_rsp && !from_rbp) return std::nullopt;
  return (bytes[2] >> 3 & 7) | (bytes[0] & 4) << 1;
}

// `shr $4,REGISTER`, which also makes the flags of `rdrand` harmless.
bool divides_by_16(ByteView bytes, uint8_t reg) {
  return bytes.size() >= 4 && bytes[0] == (kRexW | reg >> 3) && bytes[1] == 0xc1 &&
         bytes[2] == (0xe8 | (reg & 7)) && bytes[3] == 4;
}

std::optional<Instruction> find_temp_name_seed(const Code& code, ControlFlow& flow,
                                               broker::Span function) {
  for (uint64_t address = function.start; address < function.end(); ++address) {
    const auto reg = stack_address_register(code.from(address));
    const Instruction* lea = reg ? flow.instruction_at(address) : nullptr;
    if (lea == nullptr || !divides_by_16(code.from(lea->end()), *reg)) continue;
    return Instruction{.address = address,
                       .size = lea->size,
                       .kind = Instruction::Kind::Random,
                       .destination = *reg,
                       .destination_bytes = 8};
  }
  return std::nullopt;
}

Site with_byte(uint64_t address, uint8_t byte) {
  Site site;
  site.window = {address, 1};
  site.new_byte = byte;
  return site;
}

// A 64-bit instruction whose operands are a register and `offset(base)`.
struct FieldAccess {
  uint8_t reg = 0;
  uint8_t base = 0;
  int32_t offset = 0;
};

std::optional<FieldAccess> field_access(ByteView bytes, ByteView opcode) {
  size_t at = 1 + opcode.size();
  if (bytes.size() < at + 6 || (bytes[0] & 0xfa) != kRexW ||
      !std::ranges::equal(bytes.subspan(1, opcode.size()), opcode)) {
    return std::nullopt;
  }
  const uint8_t modrm = bytes[at++];
  const int mode = modrm >> 6;
  if (mode == 0 || mode == 3 || ((modrm & 7) == 4 && bytes[at++] != 0x24)) return std::nullopt;
  return FieldAccess{static_cast<uint8_t>((modrm >> 3 & 7) | (bytes[0] & 4) << 1),
                     static_cast<uint8_t>((modrm & 7) | (bytes[0] & 1) << 3),
                     mode == 2 ? load<int32_t>(bytes, at) : load<int8_t>(bytes, at)};
}

// The offsets of the fields that are multiplied: loaded just before the constant, or right by it.
std::set<int32_t> generator_offsets(const Code& code, ControlFlow& flow) {
  constexpr std::array<uint8_t, 1> kLoad{0x8b};
  constexpr std::array<uint8_t, 2> kMultiply{0x0f, 0xaf};
  constexpr uint8_t kStackPointer = 4;
  // Lists, whose heads also point to themselves, come first in jemalloc's structures.
  constexpr int32_t kLeastOffset = 0x60;
  std::set<int32_t> offsets;
  for (const uint64_t constant : code.occurrences_of(kJemallocMultiplier)) {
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

std::vector<Instruction> find_temp_name_seeds(const Code& code, ControlFlow& flow) {
  std::set<const Function*> functions;
  for (const uint64_t address : code.occurrences_of(kTempNameMultiplier)) {
    if (const Function* function = code.function_at(address)) functions.insert(function);
  }
  std::vector<Instruction> seeds;
  for (const Function* function : functions) {
    if (const auto seed = find_temp_name_seed(code, flow, function->span)) seeds.push_back(*seed);
  }
  return seeds;
}

std::vector<Site> narrow_move(const Code& code, uint64_t address) {
  const ByteView bytes = code.from(address);
  const bool is_move = bytes.size() >= 3 && (bytes[0] & 0xf8) == kRexW &&
                       (bytes[1] == 0x89 || bytes[1] == 0x8b) && bytes[2] >= 0xc0;
  if (!is_move) return {};
  return {with_byte(address, bytes[0] & ~kWideBit)};
}

// The first word that it hashes is the address of the state, so a length of 4 keeps a seed that
// an outsider cannot know.
std::vector<Site> narrow_hashed_addresses(const Code& code, ControlFlow& flow,
                                          broker::Span function) {
  constexpr uint8_t kMoveToSecondArgument = 0xbe;
  std::vector<Site> sites;
  for (uint64_t address = function.start; address < function.end(); ++address) {
    const ByteView bytes = code.from(address);
    if (bytes.size() <= sizeof(uint32_t)) break;
    const auto length = load<uint32_t>(bytes, 1);
    if (bytes[0] == kMoveToSecondArgument && (length == 3 * 8 || length == 4 * 8) &&
        flow.instruction_at(address) != nullptr) {
      sites.push_back(with_byte(address + 1, sizeof(uint32_t)));
    }
  }
  if (sites.size() > 1) sites.clear();  // Not the code that is known.
  return sites;
}

// The store then writes 32 bits. The upper half of the field is still zero or an earlier draw, so
// it is equal in all replicas.
std::vector<Site> narrow_self_seeds(const Code& code, ControlFlow& flow) {
  constexpr std::array<uint8_t, 1> kStore{0x89};
  const std::set<int32_t> offsets = generator_offsets(code, flow);
  std::vector<Site> sites;
  for (uint64_t address = code.span().start; !offsets.empty() && address < code.span().end();
       ++address) {
    const ByteView bytes = code.from(address);
    const std::optional<FieldAccess> store = field_access(bytes, kStore);
    if (store && store->reg == store->base && offsets.contains(store->offset) &&
        flow.instruction_at(address) != nullptr) {
      sites.push_back(with_byte(address, bytes[0] & ~kWideBit));
    }
  }
  return sites;
}

}  // namespace tandem::image
