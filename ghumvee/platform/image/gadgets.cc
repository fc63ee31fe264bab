#include "ghumvee/platform/image/gadgets.h"

#include "ghumvee/platform/image/instruction.h"
#include "ghumvee/platform/image/search.h"
#include "ghumvee/platform/image/templates.h"

namespace tandem::image {
namespace {

constexpr uint8_t kWrpkruGroup = 0x01;
constexpr uint8_t kXrstorGroup = 0xae;

bool is_checked_xrstor(ByteView bytes) {
  return bytes.size() >= kCheckedXrstor.size &&
         std::memcmp(bytes.data(), kCheckedXrstor.start, kCheckedXrstor.size) == 0;
}

}  // namespace

std::vector<size_t> find_gadgets(ByteView bytes) {
  std::vector<size_t> offsets;
  search_pairs(
      bytes,
      [](Lanes first, Lanes second) {
        return (first == kEscape) & ((second == kWrpkruGroup) | (second == kXrstorGroup));
      },
      [&](size_t offset) {
        const auto modrm = load<uint8_t>(bytes, offset + 2);
        const bool opens_key =
            bytes[offset + 1] == kWrpkruGroup
                ? modrm == kWrpkruModrm
                : is_xrstor_modrm(modrm) && !is_checked_xrstor(bytes.subspan(offset));
        if (opens_key) offsets.push_back(offset);
      });
  return offsets;
}

bool ends_in_part_of_gadget(ByteView bytes) {
  const auto last = load<uint8_t>(bytes, bytes.size() - 1);
  return last == kEscape || (load<uint8_t>(bytes, bytes.size() - 2) == kEscape &&
                             (last == kWrpkruGroup || last == kXrstorGroup));
}

bool leads_to_wrpkru(ByteView code, size_t offset) {
  for (auto next = decode(code, 0); next; next = decode(code.subspan(next->end()), next->end())) {
    if (next->end() > offset) return next->kind == Instruction::Kind::Wrpkru;
  }
  return false;
}

}  // namespace tandem::image
