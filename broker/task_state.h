// What ghumvee and IP-MON tell each other through a replica's hidden memory.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "broker/agent_state.h"
#include "broker/consultation.h"
#include "broker/domain_state.h"
#include "broker/hidden_layout.h"
#include "broker/injection.h"
#include "broker/route.h"
#include "broker/spelling.h"

namespace tandem::broker {

// The program's registers at a call, in the order in which ipmon/gate/entry.S keeps them.
struct Frame {
  uint64_t r15, r14, r13, r12, rbp, rbx;
  uint64_t r9, r8, r10, rdx, rsi, rdi;
  uint64_t rax, rip, flags, rsp;

  [[nodiscard]] Arguments arguments() const { return {rdi, rsi, rdx, r10, r8, r9}; }
  void set_arguments(const Arguments& values) {
    std::tie(rdi, rsi, rdx, r10, r8, r9) = std::tuple_cat(values);
  }
};

enum class Request : uint32_t {
  None,
  Spill,     // Map a spill of at least `request_value` bytes in place of the present one.
  Judge,     // Close the descriptor `request_value` if it is forbidden, and answer with the result.
  Mismatch,  // The record at the cursor differs. `request_value` bytes of its payload came before.
  TakeOver,  // The stream has ended. `request_value` points to the outputs of an unfinished call.
  Signal,    // Deliver the held signal. The call returned `request_value`.
  Courier,   // A parcel waits, but the courier has been recalled since it was sent.
  Leeway,    // Answer with that of the descriptor `request_value`.
  OwnBytes,  // Replace the stand-ins in `received`, from `request_value`. Answer with 1 if any.
  Screen,    // Judge the connection `request_value`, and answer with the result of its accept.
};

// In an audit, a follower whose arguments differ may take the leader's result and go on.
struct Excuse {
  enum class State : uint8_t { None, Asked, Given };

  State state;
  uint32_t leaders_bytes, own_bytes;  // Of a write.
};

// Written by ghumvee at exec.
struct ProcessState {
  uint64_t token;
  Window window;
  uint32_t replica;
  bool leads;
  bool is_heir;          // The leader is gone, and this replica leads from the end of the stream.
  Window former_window;  // That leader's.
  uint32_t fd_limit;     // A power of two.
  uint32_t spins;        // How long to look for the other side before sleeping.
  uint32_t nap_ns;       // How often a follower looks at an empty stream.
  bool times_calls;
  TickRate ticks;
  LeadLimits lead;
  TemporalRule temporal;
  Injection injection;
  uint64_t clock_gettime, gettimeofday, time;  // In the kernel's vDSO, or 0.
  RouteTable routes;
  RowSet filtered;  // The program has a seccomp filter that must see these.
  Masking masking;
  Unlikeness unlikeness;
  std::array<uint32_t, 2> recorded_streams;  // One more than the `file_hash` of each, or 0.
  std::array<uint64_t, 32> mailbox;          // For the calls that ghumvee injects.
  uint32_t highest_fd;                       // That IP-MON has looked up in the file map.
  uint32_t copying_calls;                    // How many calls may have made a copy of a descriptor.
  bool has_unusual_epoll_set;                // One is nested, or lives on under another number.
  uint32_t lane_count;                       // The lanes that are mapped, counting that of task 0.
  uint32_t post_channels;                    // 0 until the post is mapped.
  uint64_t stack_top;                        // Of the first task.
  uint32_t ending_pid;                       // The other tasks of this process make no more calls.
};
static_assert(sizeof(ProcessState) <= hidden::kPromises);

inline constexpr uint32_t kStandingModes = 1;  // The run has one; see ipmon/gate/modes.h.
inline constexpr uint32_t kConfirmsNext = 2;   // The program has called tandem_confirm_next.

// The top of a task's IP-MON stack.
struct TaskState {
  Frame frame;
  uint32_t busy;  // The task is in IP-MON, so nobody else may enter with its slot.
  uint32_t signal_held;
  uint32_t modes;      // While this is 0, a call takes the straight path.
  uint32_t was_woken;  // By something that the program must not notice.
  ProcessState* process;
  Span spill;
  uint64_t stack_top;
  Excuse excuse;
  uint64_t known_head;
  int64_t result;  // Of the leader's present call, or kRestartAlways. It outlasts a sudden death.
  uint64_t sent_before_lockstep;  // The head of a follower's outbox, as it joins a rendezvous.
  uint64_t request_value;
  Span received;
  uint64_t resume_at;  // With Request::Signal: the end of the program's call,
  uint32_t number;     // and its number.
  Request request;
  uint32_t known_descriptors;  // The size of the leader's table, once a select has asked for more.
  Consultation consultation;
  int32_t pid, tid;     // As the program knows them, whichever replica leads.
  uint16_t id;          // In the domain.
  bool keeps_turn;      // With Request::TakeOver.
  bool leader_is_near;  // It has just waited for this follower, so its next record is due.
  bool has_own_files;   // A vfork child shares its parent's memory, but not the descriptors.
  bool needs_lockstep;  // The courier has left the present call to ghumvee.
  bool is_flipped;      // A rehearsal has changed the staged copy of the present call.
  bool has_lane;
  bool is_parallel;    // Other tasks of the domain may be running,
  bool replays_order;  // and there are followers to repeat that.
  AgentState agent;
};
static_assert(hidden::kSlotTask + sizeof(TaskState) <= hidden::kSlotScratch.start);

}  // namespace tandem::broker
