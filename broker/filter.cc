#include "broker/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <vector>

#include "broker/own_calls.h"
#include "broker/token.h"

namespace tandem::broker {
namespace {

// libseccomp cannot test the instruction pointer, so that test goes in front of its program. A
// second filter would do too, but costs every call as much again.
int load_behind_site_test(scmp_filter_ctx filter, uint64_t site) {
  constexpr uint32_t kPointer = offsetof(seccomp_data, instruction_pointer);
  std::vector<sock_filter> code{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kPointer),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(site), 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kPointer + 4),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(site >> 32U), 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
  };
  const int file = memfd_create("tandem-filter", MFD_CLOEXEC);
  if (file < 0) return -errno;
  if (const int error = seccomp_export_bpf(filter, file)) return error;
  const size_t own = code.size();
  code.resize(BPF_MAXINSNS);
  const ssize_t bytes = pread(file, &code[own], (code.size() - own) * sizeof(sock_filter), 0);
  close(file);
  if (bytes <= 0) return -EIO;
  const sock_fprog program{static_cast<uint16_t>(own + bytes / sizeof(sock_filter)), code.data()};
  if (program.len == BPF_MAXINSNS) return -E2BIG;
  const bool is_loaded = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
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

bool runs_in_process(const Row& row, const RowRoutes& routes) {
  if (row.number >= kReadTimestamp || is_sensitive(row.call_class)) return false;
  return routes.temporal != 0 ||
         std::ranges::any_of(routes.by_kind, [](Route route) { return route < Route::Lockstep; });
}

}  // namespace

int install_filter(const RouteTable& routes, uint64_t token, uint64_t fast_site) {
  const std::unique_ptr<void, decltype(&seccomp_release)> owner(seccomp_init(SCMP_ACT_TRACE(0)),
                                                                seccomp_release);
  scmp_filter_ctx filter = owner.get();
  if (filter == nullptr) return -ENOSYS;

  int error = 0;
  const auto note = [&error](int result) { error = error != 0 ? error : result; };
  constexpr uint32_t kBinaryTree = 2;
  note(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRACE(0)));
  note(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, kBinaryTree));
  for (const OwnCall& call : kOwnCalls) {
    note(allow(filter, call.number, token_bits(Row{}, token), {&call.selector, 1}));
  }
  for (const Row& row : rows()) {
    if (!runs_in_process(row, routes[index_of(row)])) continue;
    note(allow(filter, row.number, token_bits(row, token), row.selectors));
  }
  return error != 0 ? error : load_behind_site_test(filter, fast_site);
}

}  // namespace tandem::broker
