// The analysis and the rewriting of a file that a program maps as code.
#include <algorithm>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/platform/image/code_file.h"
#include "tests/fuzz/fuzz.h"

namespace tandem::fuzz {
namespace {

constexpr uint64_t kBase = 0x1'0000'0000;
constexpr uint64_t kStubs = kBase - (1 << 20);

void check(const image::Rewrite& rewrite, broker::Span mapping, std::vector<bool>& is_patched) {
  for (const auto& [address, bytes] : rewrite.patches) {
    require(mapping.contains(address) && bytes.size() <= mapping.end() - address,
            "patches lie in the mapping");
    std::fill_n(is_patched.begin() + static_cast<ptrdiff_t>(address - kBase), bytes.size(), true);
  }
  for (const image::Trap& trap : rewrite.traps) {
    require(mapping.contains(trap.address) && is_patched[trap.address - kBase],
            "a trap is among the patches");
  }
}

}  // namespace

void try_input(std::span<const uint8_t> input) {
  const auto file = image::CodeFiles(config::default_detours()).analyse(file_with(input).get());
  if (!file) return;
  const image::Placement placement{{kBase, input.size()}, 0};
  std::vector<bool> is_patched(input.size());
  check(file->rewrite_inputs(placement, kStubs, image::Gadgets::Remove), placement.span,
        is_patched);
  for (size_t at = 0; at + 1 < input.size(); ++at) {
    if (input[at] != 0x0f || input[at + 1] != 0x05) continue;
    if (const auto rewrite = file->rewrite_syscall(placement, kBase + at, kStubs)) {
      require(rewrite->stubs.size() <= image::kMaxSyscallStubBytes, "a call's stub fits its room");
      check(*rewrite, placement.span, is_patched);
    }
  }
}

}  // namespace tandem::fuzz
