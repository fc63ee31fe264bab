#include "ghumvee/platform/image/temp_name.h"

#include <set>

namespace tandem::image {
namespace {

// Of the generator that stretches the seed.
constexpr uint64_t kMultiplier = 2862933555777941757;

constexpr uint8_t kRexW = 0x48;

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

std::optional<Instruction> find_seed(const Code& code, ControlFlow& flow, broker::Span function) {
  for (uint64_t address = function.start; address < function.end(); ++address) {
    const auto reg = stack_address_register(code.from(address));
    const Instruction* lea = reg ? flow.instruction_over(address) : nullptr;
    if (lea == nullptr || lea->address != address) continue;
    if (!divides_by_16(code.from(lea->end()), *reg)) continue;
    return Instruction{.address = address,
                       .size = lea->size,
                       .kind = Instruction::Kind::Random,
                       .destination = *reg,
                       .destination_bytes = 8};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Instruction> find_temp_name_seeds(const Code& code, ControlFlow& flow) {
  std::set<const Function*> functions;
  for (const uint64_t address : code.occurrences_of(kMultiplier)) {
    if (const Function* function = code.function_at(address)) functions.insert(function);
  }
  std::vector<Instruction> seeds;
  for (const Function* function : functions) {
    if (const auto seed = find_seed(code, flow, function->span)) seeds.push_back(*seed);
  }
  return seeds;
}

}  // namespace tandem::image
