#include "ghumvee/features/forensics/suspects.h"

#include <sys/socket.h>

#include <algorithm>
#include <set>

#include "ghumvee/core/tasks/sockets.h"
#include "ghumvee/features/forensics/addresses.h"
#include "ghumvee/platform/base/sockets.h"

namespace tandem::forensics {
namespace {

using report::Suspect;
using tasks::Task;

constexpr size_t kMostSuspects = 5;

enum class Rank : uint8_t { HoldsAddress, GetsTheOutput, TasksSocket, OtherSocket, Local };

struct Candidate {
  const Input* input;
  Rank rank;
  std::optional<size_t> address_at;
  bool is_latest;
};

// The datagrams of one socket come from many peers.
bool have_one_sender(const Input& first, const Input& second) {
  return first.source == second.source && first.sender == second.sender;
}

bool is_one_host(const std::optional<IpEndpoint>& first, const std::optional<IpEndpoint>& second) {
  return first && second && first->address == second->address;
}

bool is_listener_for(int listener, int connection) {
  if (socket_option(listener, SO_ACCEPTCONN) == 0) return false;
  const std::string name = local_name_of(listener);
  const std::string own_name = local_name_of(connection);
  const std::optional<IpEndpoint> at = IpEndpoint::in(name);
  const std::optional<IpEndpoint> own = IpEndpoint::in(own_name);
  return at && own ? at->port == own->port : name == own_name;
}

// A worker may have closed the listener, which its parent then still has.
bool has_come_through_listener(tasks::World& world, const Task& task, int connection) {
  return tasks::has_socket_in_line(world, task.process.pid, [connection](UniqueFd socket) {
    return is_listener_for(socket.get(), connection);
  });
}

class Ranking {
 public:
  Ranking(tasks::World& world, Task& task, const Inputs& inputs,
          const report::Divergence& divergence)
      : world_(world), task_(task), inputs_(inputs), divergence_(divergence) {
    for (const Input& input : inputs.latest_first) consider(input);
    std::ranges::stable_sort(candidates_, {}, &Candidate::rank);
  }

  [[nodiscard]] std::vector<Suspect> suspects() const {
    std::vector<Suspect> suspects;
    for (const Candidate& candidate : candidates_) {
      if (suspects.size() < kMostSuspects) suspects.push_back(described(candidate));
    }
    if (!suspects.empty()) suspects.front().is_certain = is_first_certain();
    return suspects;
  }

 private:
  // Each sender has one entry: its latest input with the address, or else its latest.
  void consider(const Input& input) {
    const std::optional<size_t> address_at =
        divergence_.foreign_address ? offset_of(divergence_.foreign_address->value, input.bytes)
                                    : std::nullopt;
    const auto later = std::ranges::find_if(
        candidates_, [&](const Candidate& each) { return have_one_sender(*each.input, input); });
    if (later == candidates_.end()) {
      candidates_.push_back(
          {&input, address_at ? Rank::HoldsAddress : rank_of(input), address_at, true});
    } else if (address_at && !later->address_at) {
      *later = {&input, Rank::HoldsAddress, address_at, false};
    }
  }

  [[nodiscard]] Rank rank_of(const Input& input) const {
    if (input.source == inputs_.target && inputs_.is_pending(input)) return Rank::GetsTheOutput;
    if (!input.is_socket) return Rank::Local;
    return input.is_tasks_own ? Rank::TasksSocket : Rank::OtherSocket;
  }

  [[nodiscard]] std::optional<IpEndpoint> peer_behind(const Input& input) const {
    if (input.source->accepted_from || input.sender)
      return input.sender ? input.sender : input.source->accepted_from;
    return peer_of(socket_behind(input).get());
  }

  [[nodiscard]] UniqueFd socket_behind(const Input& input) const {
    const std::optional<int> fd = input.source->open_as;
    return fd && input.is_socket ? tasks::copy_socket(task_, *fd) : UniqueFd();
  }

  [[nodiscard]] Suspect described(const Candidate& candidate) const {
    const Input& input = *candidate.input;
    Suspect suspect{input.descriptor, peer_behind(input), input.bytes, candidate.address_at,
                    candidate.is_latest};
    suspect.is_client = input.source->was_accepted || input.sender;
    // The search for a listener can be long, and only the first suspect can be certain.
    const UniqueFd socket = &candidate == &candidates_.front() ? socket_behind(input) : UniqueFd();
    if (!socket || !has_come_through_listener(world_, task_, socket.get())) return suspect;
    suspect.is_client = true;
    suspect.is_peer_proven = socket_option(socket.get(), SO_TYPE) == SOCK_STREAM && suspect.peer &&
                             suspect.peer == peer_of(socket.get());
    return suspect;
  }

  [[nodiscard]] bool is_first_certain() const {
    if (divergence_.reason == report::Reason::Timeout || divergence_.has_outside_cause)
      return false;
    const Candidate& first = candidates_.front();
    if (first.rank == Rank::HoldsAddress) return have_one_host(Rank::HoldsAddress);
    // A race, a variant or a rehearsal parts replicas with no client's help.
    if (!divergence_.differs_only_in_layout && !divergence_.leaks_address) return false;
    if (first.rank == Rank::GetsTheOutput && has_asked_for_it(*first.input) &&
        have_one_host(Rank::GetsTheOutput))
      return true;
    return first.rank != Rank::Local && inputs_.are_all && have_one_host(Rank::OtherSocket);
  }

  // A client may also get what another has sent, or what another has damaged in the heap.
  [[nodiscard]] bool has_asked_for_it(const Input& input) const {
    using Kind = report::HeapError::Kind;
    const std::optional<report::HeapError>& error = divergence_.heap_error;
    const bool is_damage = error && error->kind != Kind::OverRead && error->kind != Kind::UnderRead;
    const bool is_prompt = input.round == inputs_.round ||
                           (input.round + 1 == inputs_.round && !has_another_host_followed(input));
    return input.is_tasks_own && is_prompt && !is_damage && !divergence_.foreign_address;
  }

  // The request may have waited for what that one has brought.
  [[nodiscard]] bool has_another_host_followed(const Input& request) const {
    const std::optional<IpEndpoint> own = peer_behind(request);
    return std::ranges::any_of(candidates_, [&](const Candidate& each) {
      return each.input->round > request.round && !is_one_host(own, peer_behind(*each.input));
    });
  }

  // Among the candidates up to this rank.
  [[nodiscard]] bool have_one_host(Rank worst) const {
    const std::optional<IpEndpoint> first = peer_behind(*candidates_.front().input);
    return std::all_of(candidates_.begin() + 1, candidates_.end(), [&](const Candidate& each) {
      return each.rank > worst || is_one_host(first, peer_behind(*each.input));
    });
  }

  tasks::World& world_;
  Task& task_;
  const Inputs& inputs_;
  const report::Divergence& divergence_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::vector<Suspect> suspects_among(tasks::World& world, Task& task, const Inputs& inputs,
                                    const report::Divergence& divergence) {
  return Ranking(world, task, inputs, divergence).suspects();
}

}  // namespace tandem::forensics
