#include "broker/filter.h"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <memory>

#include "broker/calls/own_calls.h"
#include "broker/token.h"

namespace tandem::broker {
namespace {

using Program = std::vector<sock_filter>;
using Context = std::unique_ptr<void, decltype(&seccomp_release)>;

// Null, with errno, if it fails. libseccomp may crash or emit a wrong program when an allocation
// fails, so it starts only if the limits leave it several times what it needs.
Context new_filter(uint32_t default_action) {
  constexpr size_t kAmpleBytes = 4 << 20;
  void* room =
      mmap(nullptr, kAmpleBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return {nullptr, seccomp_release};
  munmap(room, kAmpleBytes);
  Context filter(seccomp_init(default_action), seccomp_release);
  if (!filter) errno = ENOSYS;
  return filter;
}

// Empty, with errno, if it fails. A limit on file size would cut a file short, but not a message.
Program compiled(const Context& filter) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    return {};
  const int error = seccomp_export_bpf(filter.get(), ends[0]);
  Program code(BPF_MAXINSNS);
  const ssize_t bytes = read(ends[1], code.data(), code.size() * sizeof(sock_filter));
  for (const int end : ends) close(end);
  code.resize(error == 0 && bytes > 0 ? bytes / sizeof(sock_filter) : 0);
  if (error != 0) errno = -error;
  return code;
}

// A 32-bit word of seccomp_data.
struct Condition {
  size_t offset;
  uint32_t value;
};
using Conditions = std::vector<Condition>;

Conditions with_word(Conditions conditions, size_t offset, uint64_t value) {
  conditions.push_back({offset, static_cast<uint32_t>(value)});
  conditions.push_back({offset + 4, static_cast<uint32_t>(value >> 32U)});
  return conditions;
}

Conditions at_site(uint64_t site) {
  return with_word({}, offsetof(seccomp_data, instruction_pointer), site);
}

Conditions with_courier_pass(const Pass& pass, uint32_t number) {
  const size_t position = courier_token_position(number);
  return with_word(at_site(pass.site), offsetof(seccomp_data, args) + position * 8, pass.token);
}

void add_if_all(Program& code, const Conditions& conditions, sock_filter action) {
  uint8_t left = 2 * conditions.size() - 1;
  for (const auto& [offset, value] : conditions) {
    code.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset)));
    code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, left));
    left -= 2;
  }
  code.push_back(action);
}

// libseccomp cannot test the instruction pointer, so those tests go in front of its program. A
// second filter would do too, but costs every call as much again.
Program site_tests(const FilterSettings& settings) {
  constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  Program others;
  add_if_all(others, with_courier_pass(settings.courier, SYS_write), kAllow);
  Conditions crowded = with_courier_pass(settings.courier, SYS_pwritev2);
  crowded.push_back({offsetof(seccomp_data, nr), SYS_pwritev2});
  add_if_all(others, crowded, kAllow);
  others.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE));

  Program code;
  add_if_all(code, at_site(settings.ipmon.site),
             BPF_STMT(BPF_JMP | BPF_JA, static_cast<uint32_t>(others.size())));
  code.insert(code.end(), others.begin(), others.end());
  return code;
}

int load(Program code, const Program& rest, bool sets_no_new_privs) {
  if (rest.empty()) return -errno;
  code.insert(code.end(), rest.begin(), rest.end());
  if (code.size() >= BPF_MAXINSNS) return -E2BIG;
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  const bool is_loaded = (!sets_no_new_privs || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) &&
                         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
  return is_loaded ? 0 : -errno;
}

// libseccomp takes one comparison for each argument, so selectors join the token's bits.
int allow(scmp_filter_ctx filter, uint32_t number, TokenBits bits,
          std::span<const Selector> selectors) {
  if (bits.mask == Arguments{}) return -ENOTSUP;
  for (const Selector& selector : selectors) {
    if (selector.arg == kNoArg) continue;
    bits.mask[selector.arg] |= selector.mask;
    bits.value[selector.arg] |= selector.value;
  }
  std::vector<scmp_arg_cmp> tests;
  for (unsigned arg = 0; arg < kMaxArgs; ++arg) {
    if (bits.mask[arg] != 0)
      tests.push_back({arg, SCMP_CMP_MASKED_EQ, bits.mask[arg], bits.value[arg]});
  }
  return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, static_cast<int>(number), tests.size(),
                                tests.data());
}

bool needs_token(const Row& row, const RowRoutes& routes, const FilterSettings& settings) {
  if (!is_kernels(row) || is_sensitive(row.call_class)) return false;
  if (has_effect(row.call_class) && settings.opens_effects) return row.runs == Runs::Leader;
  const Route strictest = has_effect(row.call_class) ? Route::Relaxed : Route::Confirm;
  return routes.temporal != 0 ||
         std::ranges::any_of(routes.by_kind, [&](Route route) { return route <= strictest; });
}

}  // namespace

int install_filter(const RouteTable& routes, const FilterSettings& settings) {
  const uint64_t token = settings.ipmon.token;
  const Context owner = new_filter(SCMP_ACT_TRACE(0));
  scmp_filter_ctx filter = owner.get();
  if (filter == nullptr) return -errno;

  int error = 0;
  const auto note = [&error](int result) { error = error != 0 ? error : result; };
  constexpr uint32_t kBinaryTree = 2;
  note(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRACE(0)));
  note(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, kBinaryTree));
  for (const OwnCall& call : kOwnCalls) {
    note(allow(filter, call.number, token_bits(Row{}, token), {&call.selector, 1}));
  }
  for (const Row& row : rows()) {
    if (!needs_token(row, routes[index_of(row)], settings)) continue;
    note(allow(filter, row.number, token_bits(row, token), row.selectors));
  }
  return error != 0 ? error
                    : load(site_tests(settings), compiled(owner), settings.sets_no_new_privs);
}

std::vector<sock_filter> courier_filter() {
  const Context filter = new_filter(SCMP_ACT_KILL_PROCESS);
  if (!filter) return {};
  int error = seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
  for (const OwnCall& call : kCourierCalls) {
    const Selector& selector = call.selector;
    const scmp_arg_cmp test{selector.arg, SCMP_CMP_MASKED_EQ, selector.mask, selector.value};
    if (error != 0) break;
    error = seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, static_cast<int>(call.number),
                                   selector.arg == kNoArg ? 0 : 1, &test);
  }
  errno = -error;
  return error == 0 ? compiled(filter) : Program{};
}

}  // namespace tandem::broker
