// Takes the steps of a scenario with the program of one run.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ghumvee/front/redteam/knowledge.h"
#include "ghumvee/front/redteam/scenario.h"
#include "ghumvee/front/trials/child.h"

namespace tandem::redteam {

using trials::Channel;
using trials::Child;

// Everything that waits throws Error when the run's time is up.
class Dialogue {
 public:
  Dialogue(Child& child, const Target& target, std::filesystem::path scratch);

  // Waits until a fixture has said "ready", or a server listens. False if it ends first.
  bool open();
  // Says at which step the program has stopped talking, or nothing if all were taken.
  std::string take(const std::vector<Step>& steps, Knowledge& knowledge);
  // As Child::await, but it also receives from a server.
  bool await(const std::function<bool()>& condition);
  // Tells the program that nothing more comes, and receives until it has ended.
  void finish();

  [[nodiscard]] bool has_sent() const { return has_sent_; }
  [[nodiscard]] bool is_closed() { return channel().is_closed(); }
  // What has come since the dialogue was opened, over all connections.
  [[nodiscard]] std::string replies();

 private:
  Channel& channel();
  bool connect(const Endpoint& endpoint);
  bool take(const Step& step, Knowledge& knowledge);
  bool send(std::string_view bytes);
  // These consume replies. They give null if the program stops talking first.
  std::optional<std::string> receive_until(const std::string& end);
  std::optional<std::string> receive(size_t size);

  Child& child_;
  const Target& target_;
  std::filesystem::path scratch_;
  Channel connection_;
  std::string earlier_replies_;
  size_t first_reply_ = 0;  // Like the next, a position in what the channel has received.
  size_t cursor_ = 0;
  bool has_sent_ = false;
};

}  // namespace tandem::redteam
