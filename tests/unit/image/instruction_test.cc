#include "ghumvee/platform/image/instruction.h"

#include <capstone/capstone.h>
#include <gtest/gtest.h>

#include <random>

namespace tandem::image {
namespace {

class Reference {
 public:
  Reference() {
    cs_open(CS_ARCH_X86, CS_MODE_64, &handle_);
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    decoded_ = cs_malloc(handle_);
  }
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;
  ~Reference() {
    cs_free(decoded_, 1);
    cs_close(&handle_);
  }

  const cs_insn* decode(ByteView bytes, uint64_t address) {
    const uint8_t* code = bytes.data();
    size_t size = bytes.size();
    return cs_disasm_iter(handle_, &code, &size, &address, decoded_) ? decoded_ : nullptr;
  }

 private:
  csh handle_ = 0;
  cs_insn* decoded_ = nullptr;
};

bool is_prefix(uint8_t byte) {
  return byte >> 4 == 4 || std::string_view("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3")
                                   .find(static_cast<char>(byte)) != std::string_view::npos;
}

bool is_branch(const cs_insn& decoded) {
  const cs_detail& detail = *decoded.detail;
  return std::count(detail.groups, detail.groups + detail.groups_count, CS_GRP_BRANCH_RELATIVE) !=
         0;
}

std::optional<uint64_t> relative_target(const cs_insn& decoded) {
  const cs_detail& detail = *decoded.detail;
  for (const cs_x86_op& operand : std::span(detail.x86.operands, detail.x86.op_count)) {
    if (operand.type == X86_OP_IMM && is_branch(decoded)) return operand.imm;
    if (operand.type == X86_OP_MEM && operand.mem.base == X86_REG_RIP) {
      return decoded.address + decoded.size + operand.mem.disp;
    }
  }
  return std::nullopt;
}

TEST(Decode, AgreesWithCapstoneOnEveryCommonOpcode) {
  constexpr uint64_t kAddress = 1ULL << 32;
  std::mt19937 random(1);
  Reference reference;
  size_t movable = 0;
  for (const Bytes& start : std::vector<Bytes>{{},
                                               {0x48},
                                               {0x41},
                                               {0x66},
                                               {0x66, 0x48},
                                               {0x64},
                                               {0x0f},
                                               {0x4c, 0x0f},
                                               {0x66, 0x0f},
                                               {0xf3, 0x0f}}) {
    for (int i = 0; i < 256 * 256; i += 3) {
      Bytes bytes = start;
      bytes.insert(bytes.end(), {static_cast<uint8_t>(i >> 8), static_cast<uint8_t>(i)});
      while (bytes.size() < kMaxInstructionBytes) bytes.push_back(random() % 2 == 0 ? 0 : random());

      const auto ours = decode(bytes, kAddress);
      const cs_insn* theirs = reference.decode(bytes, kAddress);
      // Capstone 4 misreads heaps of prefixes, and processors differ on 16-bit branches.
      if (theirs == nullptr || (is_prefix(i >> 8) && (start.empty() || start.back() != 0x0f)))
        continue;
      if (bytes[0] == 0x66 && is_branch(*theirs)) continue;
      ASSERT_TRUE(ours) << testing::PrintToString(bytes);
      EXPECT_EQ(ours->size, theirs->size) << theirs->mnemonic << testing::PrintToString(bytes);
      if (!ours->is_movable()) continue;
      ++movable;
      const bool is_relative = ours->is_direct_jump() || ours->displacement_at != 0;
      EXPECT_EQ(is_relative ? std::optional(ours->target) : std::nullopt, relative_target(*theirs))
          << theirs->mnemonic << testing::PrintToString(bytes);
    }
  }
  EXPECT_GT(movable, 50'000);
}

TEST(Decode, RefusesAnInstructionThatIsCutShort) {
  const Bytes mov{0xb8, 1, 2, 3, 4};
  EXPECT_TRUE(decode(mov, 0));
  for (size_t size = 0; size < mov.size(); ++size)
    EXPECT_FALSE(decode(ByteView(mov).first(size), 0));
}

}  // namespace
}  // namespace tandem::image
