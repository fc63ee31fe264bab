#include "ipmon/base/context.h"

#include <linux/futex.h>

#include <ctime>

#include "broker/call_table.h"
#include "broker/results.h"
#include "broker/scratch.h"
#include "broker/token.h"
#include "ipmon/base/entry.h"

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
      domain(state.has_lane ? lane(state.id) : shared()),
      ring(state.has_lane ? ring_of(state.id)
                          : broker::Ring{hidden<std::byte>(broker::hidden::kDomain +
                                                           broker::kDomainStateBytes),
                                         process.lead.buffer_bytes}) {}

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
  return ipmon_lockstep_call(broker::disguised(task.number), arguments.data(), task.frame.rsp);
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

bool Context::ask_for_own_bytes(const broker::Capture& read) const {
  const broker::Output* output = counted_output(read);
  if (output == nullptr) return false;
  task.received = {address_of(output->data), output->filled};
  request(broker::Request::OwnBytes, read.compared[0]);
  return task.request_value != 0;
}

bool Context::wait(std::atomic<uint32_t>& word, uint32_t value, long timeout_ns) const {
  const timespec timeout{0, timeout_ns};
  const uint64_t timeout_address = timeout_ns == 0 ? 0 : address_of(&timeout);
  return own_call(SYS_futex, {address_of(&word), FUTEX_WAIT, value, timeout_address}) == -ETIMEDOUT;
}

bool Context::wake(std::atomic<uint32_t>& word, int count) const {
  return own_call(SYS_futex, {address_of(&word), FUTEX_WAKE, static_cast<uint64_t>(count)}) > 0;
}

void Context::doze() const {
  constexpr long kDozeNs = 100'000;
  std::atomic<uint32_t> silent = 0;
  wait(silent, 0, kDozeNs);
}

void Context::end_nap(uint16_t id, uint32_t replica) const {
  if (id >= lane_count()) return;
  broker::FollowerState& follower = lane(id).follower[replica];
  if (follower.rest.load() < broker::Rest::Napping) return;
  follower.bells[id].fetch_add(1);
  wake(follower.bells[id]);
}

}  // namespace tandem::ipmon
