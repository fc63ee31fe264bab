#include <capstone/capstone.h>

#include <map>
#include <span>

#include "ghumvee/platform/image/instruction.h"

namespace tandem::image {
namespace {

std::optional<std::vector<uint64_t>> addresses_in(const cs_insn& decoded,
                                                  const user_regs_struct& r) {
  const std::map<unsigned, uint64_t> values{
      {X86_REG_INVALID, 0}, {X86_REG_RAX, r.rax},    {X86_REG_RBX, r.rbx},
      {X86_REG_RCX, r.rcx}, {X86_REG_RDX, r.rdx},    {X86_REG_RSI, r.rsi},
      {X86_REG_RDI, r.rdi}, {X86_REG_RBP, r.rbp},    {X86_REG_RSP, r.rsp},
      {X86_REG_R8, r.r8},   {X86_REG_R9, r.r9},      {X86_REG_R10, r.r10},
      {X86_REG_R11, r.r11}, {X86_REG_R12, r.r12},    {X86_REG_R13, r.r13},
      {X86_REG_R14, r.r14}, {X86_REG_R15, r.r15},    {X86_REG_RIP, r.rip + decoded.size},
      {X86_REG_CS, 0},      {X86_REG_FS, r.fs_base}, {X86_REG_GS, r.gs_base},
      {X86_REG_DS, 0},      {X86_REG_ES, 0},         {X86_REG_SS, 0}};
  std::vector<uint64_t> addresses;
  if (decoded.id == X86_INS_LEA || decoded.id == X86_INS_NOP) return addresses;
  const cs_x86& detail = decoded.detail->x86;
  for (const cs_x86_op& operand : std::span(detail.operands, detail.op_count)) {
    if (operand.type != X86_OP_MEM) continue;
    const x86_op_mem& at = operand.mem;
    if (!values.contains(at.segment) || !values.contains(at.base) || !values.contains(at.index))
      return std::nullopt;
    addresses.push_back(values.at(at.segment) + values.at(at.base) +
                        values.at(at.index) * at.scale + at.disp);
  }
  return addresses;
}

}  // namespace

std::optional<std::vector<uint64_t>> memory_operands(ByteView bytes,
                                                     const user_regs_struct& registers) {
  csh handle = 0;
  if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK) return std::nullopt;
  cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
  cs_insn* decoded = nullptr;
  const size_t count = cs_disasm(handle, bytes.data(), bytes.size(), registers.rip, 1, &decoded);
  auto addresses = count == 1 ? addresses_in(*decoded, registers) : std::nullopt;
  cs_free(decoded, count);
  cs_close(&handle);
  return addresses;
}

}  // namespace tandem::image
