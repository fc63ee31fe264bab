// Keeps a program's listening sockets open from one set of replicas to the next, so that clients
// wait in their queues. The next set gets each in place of the socket that it binds there.
#pragma once

#include <chrono>
#include <list>

#include "ghumvee/core/tasks/feature.h"
#include "ghumvee/core/tasks/world.h"
#include "ghumvee/platform/base/file_identity.h"

namespace tandem::operations {

class HeldListeners final : public tasks::Feature {
 public:
  // For a set that is about to be stopped.
  void take_from(tasks::World& world);
  void close() { held_.clear(); }

  void on_program(tasks::Task& task, const space::LoadedProgram& program) override;
  loop::Co<std::optional<int64_t>> before_call(tasks::Task& task,
                                               const broker::Capture& call) override;
  void look() override;

 private:
  struct Listener {
    UniqueFd socket;
    std::string name;
    std::optional<FileIdentity> file;  // Of a Unix socket that has one.
  };

  void hold(const tasks::Task& task, UniqueFd socket);
  [[nodiscard]] bool has_file(const std::optional<FileIdentity>& file) const;
  std::optional<int64_t> bind(tasks::Task& task, int fd, std::string_view name);

  std::list<Listener> held_;
  std::optional<std::chrono::steady_clock::time_point> given_up_at_;
};

}  // namespace tandem::operations
