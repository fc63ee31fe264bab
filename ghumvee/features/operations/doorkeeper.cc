#include "ghumvee/features/operations/doorkeeper.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <nlohmann/json.hpp>

#include "ghumvee/core/tasks/sockets.h"
#include "ghumvee/features/operations/refused_accept.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/platform/base/sockets.h"
#include "policies/values.h"

namespace tandem::operations {
namespace {

using tasks::Task;

class Doorkeeper final : public tasks::Feature {
 public:
  Doorkeeper(tasks::World& world, Bans& bans) : world_(world), bans_(bans) {}

  void on_start(Task& task, broker::TaskState& /*state*/) override { publish(task.process); }

  void look() override {
    bans_.expire(Bans::Clock::now());
    for (const auto& [pid, process] : world_.processes) publish(process);
  }

  void review(Task& task, const broker::Capture& call, int64_t& result) override {
    if (call.row->call_class != broker::Class::Accept || bans_.table().empty()) return;
    if (result >= 0) result = screen(task, call.compared[0], result);
  }

  bool on_request(Task& task, tasks::Twin& twin, broker::Request request) override {
    if (request != broker::Request::Screen || !twin.replica.leads()) return false;
    const broker::TaskState state = task.state_in(twin);
    task.answer(twin, screen(task, state.frame.rdi, state.request_value));
    return true;
  }

  void on_parting(Task& /*task*/, tasks::Parting& parting) override {
    if (!parting.divergence || parting.divergence->suspects.empty()) return;
    const report::Suspect& suspect = parting.divergence->suspects.front();
    if (!suspect.is_certain || !suspect.is_peer_proven || !suspect.peer ||
        !bans_.add(suspect.peer->address, Bans::Clock::now()))
      return;
    look();
    parting.sequels.emplace_back(
        [&world = world_, peer = *suspect.peer](const report::Divergence& divergence) {
          const std::chrono::milliseconds duration = world.options.operation.ban.duration;
          world.reporter.event("ban", {{"address", peer.address.text()},
                                       {"peer", peer.text()},
                                       {"duration_ms", duration.count()},
                                       {"signature", signature_of(divergence)}});
          report::say({fmt::format("{} is banned for {}", peer.address.text(),
                                   policies::yaml::duration_text(duration))});
        });
  }

 private:
  void publish(const tasks::Process& process) const {
    if (!process.domain) return;
    // The replicas read this cache line for each record.
    bool& screens = process.domain->state().screens_connections;
    if (screens == bans_.table().empty()) screens = !screens;
  }

  int64_t screen(Task& task, uint64_t listener, uint64_t fd) {
    const UniqueFd connection = tasks::copy_socket(task, static_cast<int>(fd));
    const std::optional<IpEndpoint> peer = peer_of(connection.get());
    if (!peer || !bans_.refuses(peer->address, Bans::Clock::now())) {
      return static_cast<int64_t>(fd);
    }
    // A reset leaves nothing of the connection in the kernel.
    const linger reset{1, 0};
    setsockopt(connection.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    task.leader().tracee.call(SYS_close, {fd});
    return result_of_refused_accept(task, static_cast<int>(listener));
  }

  tasks::World& world_;
  Bans& bans_;
};

}  // namespace

std::unique_ptr<tasks::Feature> doorkeeper(tasks::World& world, Bans& bans) {
  if (!world.options.operation.ban.is_on()) return nullptr;
  return std::make_unique<Doorkeeper>(world, bans);
}

}  // namespace tandem::operations
