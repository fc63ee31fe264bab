#include "ipmon/context.h"

#include <linux/futex.h>

#include <ctime>

#include "broker/results.h"
#include "broker/scratch.h"
#include "broker/token.h"
#include "ipmon/entry.h"

namespace tandem::ipmon {
namespace {

using broker::address_of;

constexpr uint32_t kNoSignal = 0;

Arguments with_token(const Row& row, Arguments arguments, uint64_t token) {
  if (broker::has_free_register(row)) {
    arguments.back() = token;
    return arguments;
  }
  const broker::TokenBits bits = broker::token_bits(row, token);
  for (size_t arg = 0; arg < broker::kMaxArgs; ++arg) {
    arguments[arg] = (arguments[arg] & ~bits.mask[arg]) | bits.value[arg];
  }
  return arguments;
}

int64_t call_through_signals(uint32_t number, const Arguments& arguments, int64_t& result) {
  do {
    ipmon_fast_call(number, arguments.data(), &kNoSignal, &result);
  } while (broker::is_restart(result));
  return result;
}

}  // namespace

Context::Context(broker::TaskState& state)
    : task(state),
      process(*state.process),
      domain(*hidden<broker::DomainState>(broker::hidden::kDomain)),
      ring{hidden<std::byte>(broker::hidden::kDomain + broker::kDomainStateBytes),
           process.lead.buffer_bytes} {}

int64_t Context::fast_call(const Row& row, Arguments arguments) const {
  arguments = with_token(row, arguments, process.token);
  return ipmon_fast_call(row.number, arguments.data(), &task.signal_held, &task.result);
}

void Context::insist(const Row& row, Arguments arguments, int64_t& result) const {
  call_through_signals(row.number, with_token(row, arguments, process.token), result);
}

int64_t Context::own_call(uint32_t number, Arguments arguments) const {
  arguments.back() = process.token;
  int64_t result = 0;
  return call_through_signals(number, arguments, result);
}

int64_t Context::lockstep_call(const Arguments& arguments) const {
  return ipmon_lockstep_call(task.number, arguments.data(), task.frame.rsp);
}

int64_t Context::consult(broker::Question question, const Arguments& arguments) const {
  task.consultation.question = question;
  const int64_t result = lockstep_call(arguments);
  task.consultation.question = broker::Question::None;
  return result;
}

void Context::request(broker::Request what, uint64_t value) const {
  task.request = what;
  task.request_value = value;
  ipmon_request();
  task.request = broker::Request::None;
}

bool Context::wait(std::atomic<uint32_t>& word, uint32_t value, long timeout_ns) const {
  const timespec timeout{0, timeout_ns};
  const uint64_t timeout_address = timeout_ns == 0 ? 0 : address_of(&timeout);
  return own_call(SYS_futex, {address_of(&word), FUTEX_WAIT, value, timeout_address}) == -ETIMEDOUT;
}

bool Context::wake(std::atomic<uint32_t>& word) const {
  return own_call(SYS_futex, {address_of(&word), FUTEX_WAKE, 1}) > 0;
}

}  // namespace tandem::ipmon
