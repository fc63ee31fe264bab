// What the leader has told the program is done, and the courier has yet to do.
//
// The program must not be able to tell. So a call that could see the difference first waits for the
// courier.
#pragma once

#include "broker/hash_set.h"
#include "ipmon/lead/file_map.h"
#include "ipmon/stream/outbox_writer.h"

namespace tandem::ipmon {

class Promises {
 public:
  Promises(const Context& context, FileMap& files)
      : context_(context),
        files_(files),
        state_(*context.hidden<State>(broker::hidden::kPromises)) {}

  // False means that all are kept. True only means that the leader has not seen that yet.
  [[nodiscard]] bool may_be_open() const { return state_.is_open && !context_.task.has_own_files; }
  [[nodiscard]] bool are_open_on(const FileEntry& entry) const;
  [[nodiscard]] bool append_to(uint16_t file_hash) const;
  [[nodiscard]] bool close_sockets() const { return state_.socket_closed_at != 0; }
  // Whether a late close could make an open fail.
  [[nodiscard]] bool is_short_of_descriptors() const;
  // It changes with each lockstep call that may have filled a disk or set a limit.
  [[nodiscard]] uint32_t epoch() const { return state_.epoch; }
  void note_lockstep_call() { ++state_.epoch; }

  // After the call's parcel has been sent.
  void add(const broker::Capture& call);
  void await_all();
  // Whether all are kept by now.
  bool find_kept();

  // Before another process of the domain gets the turn; see broker/hand_overs.h. False if the
  // leader must await them instead.
  bool hand_over();
  // The part of that which keeps output in order. It is enough for lending the turn.
  void take_place_in_line();
  // Before each call. What other processes have handed over then counts among this one's promises.
  void note_hand_overs() {
    if (context_.domain.hand_overs.latest != state_.seen_hand_over) line_up();
  }

  // The number of a descriptor that was closed late may since have been given to another file.
  void await_closes_of(const broker::Capture& call);
  // Whether a call that the courier does not make must wait until the promises are kept.
  bool must_precede(const broker::Capture& call, broker::Route route);
  // The same, for what only the result tells. Such a call can be made again.
  [[nodiscard]] bool would_have_changed(const broker::Capture& call, int64_t result) const;

  // The negated errno that the courier has taken from this socket in place of the program, or 0.
  int64_t take_late_error(uint64_t fd);

 private:
  // Each position is the end of the latest such parcel.
  struct State {
    bool is_open;
    bool closes_any;
    bool closes_leave_events;  // Those of epoll, which `drop_events_of_closed` would not find.
    uint32_t epoch;
    uint64_t socket_closed_at;
    uint64_t appended_at;
    uint64_t sent_back_at;
    uint64_t seen_hand_over;
    uint64_t comes_after;  // The number of another process's hand-over, or 0.
    broker::SmallSet appended_files;
  };
  static_assert(broker::hidden::kPromises + sizeof(State) <= broker::hidden::kOwnPorts);

  bool can_overtake(const broker::Capture& call);
  bool could_tell(const broker::Capture& call);
  void line_up();
  [[nodiscard]] bool is_behind_others() const;
  void await_hand_over(uint64_t number) const;
  [[nodiscard]] bool is_undelivered(uint64_t position) const;

  const Context& context_;
  FileMap& files_;
  State& state_;
};

}  // namespace tandem::ipmon
