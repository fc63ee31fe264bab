#include "ghumvee/features/operations/doorkeeper.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <nlohmann/json.hpp>

#include "broker/call_table.h"
#include "broker/codec.h"
#include "broker/results.h"
#include "ghumvee/core/tasks/sockets.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/platform/base/sockets.h"
#include "policies/values.h"

namespace tandem::operations {
namespace {

using tasks::Task;

// After this many the program gets a turn, so that a flood does not keep it from its other clients.
constexpr uint32_t kMostRefusalsInARow = 64;

struct Refusals {
  uint32_t in_a_row = 0;
};

// What an epoll set holds is not in its call, so any such wait counts.
bool waits_for(const broker::EnteredCall& call, int fd) {
  for (size_t position = 0; position < call.row->arg_count; ++position) {
    const broker::Kind kind = call.row->args.at(position).kind;
    if (kind == broker::Kind::EpollEvents) return true;
    for (const broker::Piece& piece : call.arguments.at(position).pieces) {
      if (kind == broker::Kind::FdSet &&
          (broker::read_as<uint8_t>(piece.bytes, fd / 8) >> fd % 8 & 1U) != 0)
        return true;
      for (size_t at = 0; kind == broker::Kind::PollFds && at < piece.bytes.size();
           at += sizeof(pollfd)) {
        if (broker::read_as<pollfd>(piece.bytes, at).fd == fd) return true;
      }
    }
  }
  return false;
}

bool has_polled(const Task& task, int listener) {
  const tasks::Domain& stream = *task.stream();
  return std::ranges::any_of(stream.history(stream.head(), broker::kMiB), [&](const auto& record) {
    const broker::RecordHeader& header = record.header;
    const broker::Row& row = broker::rows()[header.row % broker::rows().size()];
    return header.task == task.id && header.type == broker::RecordType::Enter &&
           row.call_class == broker::Class::Poll &&
           waits_for(broker::parse_enter(row, record.payload), listener);
  });
}

// The accept mostly starts over, since many programs give up at any error. But one that was told of
// a waiting connection must not be left to block.
int64_t result_of_refusal(Task& task, int listener) {
  uint32_t& in_a_row = task.attached.of<Refusals>().in_a_row;
  const bool blocks = (fcntl(tasks::copy_socket(task, listener).get(), F_GETFL) & O_NONBLOCK) == 0;
  if (blocks ? !has_polled(task, listener) : ++in_a_row < kMostRefusalsInARow)
    return broker::kRestartAlways;
  in_a_row = 0;
  return -ECONNABORTED;
}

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
    if (result < 0) task.attached.of<Refusals>().in_a_row = 0;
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
      task.attached.of<Refusals>().in_a_row = 0;
      return static_cast<int64_t>(fd);
    }
    // A reset leaves nothing of the connection in the kernel.
    const linger reset{1, 0};
    setsockopt(connection.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    task.leader().tracee.call(SYS_close, {fd});
    return result_of_refusal(task, static_cast<int>(listener));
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
