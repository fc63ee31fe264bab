#include "ghumvee/features/filters/program.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::filters {
namespace {

bool suits_seccomp(const sock_filter& step) {
  if (BPF_CLASS(step.code) == BPF_ALU) return BPF_OP(step.code) != BPF_MOD;
  if (BPF_CLASS(step.code) > BPF_LDX) return true;
  if (step.code == (BPF_LD | BPF_W | BPF_ABS))
    return step.k < sizeof(seccomp_data) && step.k % sizeof(uint32_t) == 0;
  const int mode = BPF_MODE(step.code);
  return mode == BPF_IMM || mode == BPF_MEM || mode == BPF_LEN;
}

uint32_t calculate(int operation, uint32_t left, uint32_t right) {
  switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return left / right;
    case BPF_OR: return left | right;
    case BPF_AND: return left & right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << right % 32;
    case BPF_RSH: return left >> right % 32;
    default: return -left;
  }
}

uint32_t distance_of(const sock_filter& jump, uint32_t left, uint32_t right) {
  switch (BPF_OP(jump.code)) {
    case BPF_JEQ: return left == right ? jump.jt : jump.jf;
    case BPF_JGT: return left > right ? jump.jt : jump.jf;
    case BPF_JGE: return left >= right ? jump.jt : jump.jf;
    case BPF_JSET: return (left & right) != 0 ? jump.jt : jump.jf;
    default: return jump.k;
  }
}

}  // namespace

// The kernel checks a socket's filter in the same way, but lets it use more instructions.
bool is_valid(std::span<const sock_filter> program) {
  if (program.size() > BPF_MAXINSNS || !std::ranges::all_of(program, suits_seccomp)) return false;
  const UniqueFd trial(
      checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "check a seccomp filter"));
  const sock_fprog whole{static_cast<uint16_t>(program.size()),
                         const_cast<sock_filter*>(program.data())};
  // A long one passes the check, and may then be too large for the socket.
  return setsockopt(trial.get(), SOL_SOCKET, SO_ATTACH_FILTER, &whole, sizeof whole) == 0 ||
         errno == ENOMEM;
}

Verdict run(std::span<const sock_filter> program, const seccomp_data& call) {
  const auto words = std::bit_cast<std::array<uint32_t, sizeof call / sizeof(uint32_t)>>(call);
  std::array<uint32_t, BPF_MEMWORDS> memory{};
  uint32_t accumulator = 0;
  uint32_t index = 0;
  Verdict verdict{SECCOMP_RET_KILL_THREAD};
  const auto load = [&](const sock_filter& step) -> uint32_t {
    if (BPF_MODE(step.code) == BPF_IMM) return step.k;
    if (BPF_MODE(step.code) == BPF_LEN) return sizeof call;
    if (BPF_MODE(step.code) == BPF_MEM) return memory.at(step.k);
    verdict.has_read_arguments |= step.k >= offsetof(seccomp_data, instruction_pointer);
    return words.at(step.k / sizeof(uint32_t));
  };

  for (size_t at = 0; at < program.size(); ++at) {
    const sock_filter& step = program[at];
    const uint32_t operand = BPF_SRC(step.code) == BPF_X ? index : step.k;
    switch (BPF_CLASS(step.code)) {
      case BPF_LD: accumulator = load(step); break;
      case BPF_LDX: index = load(step); break;
      case BPF_ST: memory.at(step.k) = accumulator; break;
      case BPF_STX: memory.at(step.k) = index; break;
      case BPF_JMP: at += distance_of(step, accumulator, operand); break;
      case BPF_ALU:
        if (BPF_OP(step.code) == BPF_DIV && operand == 0) return verdict;
        accumulator = calculate(BPF_OP(step.code), accumulator, operand);
        break;
      case BPF_RET:
        verdict.value = BPF_RVAL(step.code) == BPF_A ? accumulator : step.k;
        return verdict;
      default: BPF_MISCOP(step.code) == BPF_TAX ? index = accumulator : accumulator = index;
    }
  }
  return verdict;
}

}  // namespace tandem::filters
