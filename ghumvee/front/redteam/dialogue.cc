#include "ghumvee/front/redteam/dialogue.h"

#include <fmt/core.h>

#include <thread>

#include "ghumvee/front/redteam/listener.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::redteam {

Dialogue::Dialogue(Child& child, const Target& target, std::filesystem::path scratch)
    : child_(child), target_(target), scratch_(std::move(scratch)) {}

Channel& Dialogue::channel() { return target_.endpoint ? connection_ : child_.output(); }

std::string Dialogue::replies() {
  return earlier_replies_ + channel().received().substr(first_reply_);
}

bool Dialogue::await(const std::function<bool()>& condition) {
  return child_.await([&] {
    connection_.collect();
    return condition();
  });
}

bool Dialogue::open() {
  if (target_.endpoint) return connect(*target_.endpoint);
  constexpr std::string_view kReady = "ready\n";
  size_t at = 0;
  if (!await([&] { return (at = channel().received().find(kReady)) != std::string::npos; }))
    return false;
  cursor_ = at + kReady.size();
  first_reply_ = channel().received().size();
  return true;
}

bool Dialogue::connect(const Endpoint& endpoint) {
  // The kernel's tables of sockets are slow to read.
  constexpr std::chrono::milliseconds kInterval{10};
  connection_.close();
  try {
    return child_.await([&] {
      std::this_thread::sleep_for(kInterval);
      std::optional<Channel> connection = try_to_connect(endpoint, scratch_);
      if (!connection) return false;
      earlier_replies_ += std::exchange(connection_, std::move(*connection)).received();
      cursor_ = 0;
      return true;
    });
  } catch (const Error& error) {
    throw Error(
        fmt::format("the program was not reached at {}: {}", name_of(endpoint), error.what()));
  }
}

void Dialogue::finish() {
  channel().end_input();
  await([] { return false; });
}

bool Dialogue::send(std::string_view bytes) {
  await([&] { return !channel().send(bytes) || bytes.empty(); });
  has_sent_ = true;
  return bytes.empty();
}

std::optional<std::string> Dialogue::receive_until(const std::string& end) {
  const std::string& received = channel().received();
  size_t at = 0;
  await([&] { return (at = received.find(end, cursor_)) != std::string::npos || is_closed(); });
  if (at == std::string::npos) return std::nullopt;
  const size_t start = std::exchange(cursor_, at + end.size());
  return received.substr(start, at - start);
}

std::optional<std::string> Dialogue::receive(size_t size) {
  const std::string& received = channel().received();
  const auto has_come = [&] { return received.size() - cursor_ >= size; };
  await([&] { return has_come() || is_closed(); });
  if (!has_come()) return std::nullopt;
  return received.substr(std::exchange(cursor_, cursor_ + size), size);
}

bool Dialogue::take(const Step& step, Knowledge& knowledge) {
  knowledge.look_at_victim();
  const std::string bytes = knowledge.bytes_of(step.pieces);
  switch (step.kind) {
    case Step::Kind::Send: return send(bytes);
    case Step::Kind::Expect: return receive_until(bytes).has_value();
    case Step::Kind::Reconnect: return target_.endpoint && connect(*target_.endpoint);
    case Step::Kind::Capture: break;
  }
  const auto value = step.pieces.empty() ? receive(step.bytes) : receive_until(bytes);
  if (value) knowledge.capture(step.name, *value, step.notation);
  return value.has_value();
}

std::string Dialogue::take(const std::vector<Step>& steps, Knowledge& knowledge) {
  size_t number = 0;
  for (const Step& step : steps) {
    const std::string place = fmt::format("step {} (line {})", ++number, step.line);
    try {
      if (!take(step, knowledge)) return "the program stopped talking at " + place;
    } catch (const Error& error) {
      throw Error(place + ": " + error.what());
    }
  }
  return "";
}

}  // namespace tandem::redteam
