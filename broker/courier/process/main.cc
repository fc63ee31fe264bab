// The courier as a process. ghumvee starts it in an address space that holds nothing but this
// program, its stack and the post.
#include <sys/syscall.h>

#include "broker/calls/own_calls.h"
#include "broker/courier/courier.h"

#pragma GCC visibility push(hidden)
extern "C" {
int64_t courier_call(uint64_t number, const uint64_t* arguments);
int64_t courier_trap(uint64_t number, const uint64_t* arguments);
[[noreturn]] void courier_main(const tandem::courier::Settings* settings);
}
#pragma GCC visibility pop

namespace tandem::courier {
namespace {

class Kernel final : public Host {
 public:
  explicit Kernel(uint64_t token) : token_(token) {}

  int64_t call(uint32_t number, const Arguments& arguments) override {
    Arguments with_token = arguments;
    with_token[broker::courier_token_position(number)] = token_;
    return courier_call(number, with_token.data());
  }

  int64_t report(Report what, const Arguments& arguments) override {
    Arguments with_kind = arguments;
    with_kind.back() = static_cast<uint64_t>(what);
    return courier_trap(SYS_getpid, with_kind.data());
  }

 private:
  uint64_t token_;
};

}  // namespace
}  // namespace tandem::courier

[[gnu::used]] void courier_main(const tandem::courier::Settings* settings) {
  tandem::courier::Kernel kernel(settings->token);
  tandem::courier::Courier(kernel, *settings).run();
}
