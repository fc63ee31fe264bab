// Rewrites code that the test's own process has loaded, as ghumvee does in a replica.
#pragma once

#include <csignal>
#include <cstdint>
#include <memory>
#include <vector>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/platform/image/code_file.h"
#include "tests/unit/image/fake_gate.h"

// Assembly for tests. `function` ... `end_function` has an unwind entry; `bare` is only a label.
#define TEST_CODE(text)                                            \
  asm(".pushsection .text\n"                                       \
      ".macro bare name; .globl \\name; \\name:; .endm\n"          \
      ".macro function name; bare \\name; .cfi_startproc; .endm\n" \
      ".macro end_function; .cfi_endproc; .endm\n" text            \
      "\n.purgem bare; .purgem function; .purgem end_function; .popsection")

namespace tandem::image {

template <typename Pointee>
uint64_t address_of(Pointee* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

// Every change is undone at the end.
class LiveCode {
 public:
  // The executable segment that holds `address`.
  explicit LiveCode(uint64_t address, std::vector<Detour> detours = config::default_detours());
  LiveCode(const LiveCode&) = delete;
  LiveCode& operator=(const LiveCode&) = delete;
  ~LiveCode();

  // Acts as if nothing else were mapped.
  void narrow_to(uint64_t start, uint64_t end);

  Rewrite rewrite_inputs();
  std::optional<Rewrite> rewrite_syscall(uint64_t site);

  // Wherever the bytes read as `syscall`.
  [[nodiscard]] std::vector<uint64_t> possible_syscalls() const;

  FakeGate gate;

 private:
  void apply(const Rewrite& rewrite);

  std::shared_ptr<CodeFile> file_;
  Placement placement_;
  broker::Span stubs_;
  uint64_t next_stub_ = 0;
  std::vector<Patch> originals_;
  struct sigaction old_trap_action_ {};
};

}  // namespace tandem::image
