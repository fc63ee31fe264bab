// What a replay needs and the stream does not hold. Addresses are portable.
#pragma once

#include <tuple>

#include "ghumvee/formats/recording/format.h"
#include "ghumvee/platform/base/ip_address.h"

namespace tandem::recording {

struct RunNote {
  static constexpr Type kType = Type::Run;
  auto fields() {
    return std::tie(calls, command, policy, windows, unix_ms, first_ms, rendezvous_ms);
  }

  std::vector<std::string> calls;  // By row.
  std::vector<std::string> command;
  std::string policy;
  std::vector<broker::Window> windows;  // By replica, like every list of pids or stacks.
  uint64_t unix_ms = 0;
  uint32_t first_ms = 0;  // The same moment by the clock of the records.
  uint32_t rendezvous_ms = 0;
};

// The state in which exec and ghumvee have left a process.
struct ProgramNote {
  struct Object {
    auto fields() { return std::tie(slot, span); }
    uint32_t slot = 0;
    broker::Span span;
  };
  static constexpr Type kType = Type::Program;
  auto fields() {
    return std::tie(real_pids, objects, entry, stack_pointer, heap_start, stacks,
                    has_executable_stack, vdso_start, vdso, blocked_signals, ignored_signals,
                    stack_limit, descriptor_limit);
  }

  std::vector<int32_t> real_pids;
  std::vector<Object> objects;  // The executable, then its loader.
  uint64_t entry = 0;
  uint64_t stack_pointer = 0;
  uint64_t heap_start = 0;
  std::vector<Bytes> stacks;  // From the stack pointer up. Empty for an evicted replica.
  uint8_t has_executable_stack = 0;
  uint64_t vdso_start = 0;
  Bytes vdso;
  uint64_t blocked_signals = 0;
  uint64_t ignored_signals = 0;
  uint64_t stack_limit = 0;
  uint64_t descriptor_limit = 0;
};

struct CloneNote {
  static constexpr Type kType = Type::Clone;
  auto fields() { return std::tie(tid, pid, domain, task, pidfd, real_pids); }

  int32_t tid = 0;
  int32_t pid = 0;
  uint32_t domain = 0;
  uint16_t task = 0;
  int32_t pidfd = -1;
  std::vector<int32_t> real_pids;
};

// The task's exit or exit_group runs.
struct ExitNote {
  static constexpr Type kType = Type::Exit;
  auto fields() { return std::tie(ends_process); }
  uint8_t ends_process = 0;
};

struct DeathNote {
  static constexpr Type kType = Type::Death;
  auto fields() { return std::tie(status); }
  int32_t status = 0;  // Of the process, as wait gives it.
};

// A new file of zeros takes the slot.
struct FileNote {
  static constexpr Type kType = Type::File;
  auto fields() { return std::tie(slot, size, path); }

  uint32_t slot = 0;
  uint64_t size = 0;
  std::string path;
};

// Content, or a later change to it.
struct FileDataNote {
  static constexpr Type kType = Type::FileData;
  auto fields() { return std::tie(slot, size, offset, bytes); }

  uint32_t slot = 0;
  uint64_t size = 0;  // Of the whole file.
  uint64_t offset = 0;
  Bytes bytes;
};

// The file of the task's mmap.
struct MappingNote {
  static constexpr Type kType = Type::Mapping;
  auto fields() { return std::tie(slot); }
  uint32_t slot = 0;
};

// The task's call has changed its process, or has written to a standard stream. Other tasks may run
// before its Result record comes.
struct RanNote {
  static constexpr Type kType = Type::Ran;
  auto fields() { return std::tie(result); }
  int64_t result = 0;
};

// How ghumvee has changed code, so that a replay does not depend on its analysis.
struct RewriteNote {
  struct Patch {
    auto fields() { return std::tie(address, bytes); }
    uint64_t address = 0;
    Bytes bytes;
  };
  struct Trap {
    auto fields() { return std::tie(address, resume, is_cpuid); }
    uint64_t address = 0;
    uint64_t resume = 0;
    uint8_t is_cpuid = 0;
  };
  static constexpr Type kType = Type::Rewrite;
  auto fields() { return std::tie(stubs, patches, traps); }

  Patch stubs;
  std::vector<Patch> patches;
  std::vector<Trap> traps;
};

struct CpuidNote {
  static constexpr Type kType = Type::Cpuid;
  auto fields() { return std::tie(leaf, subleaf, answer); }

  uint32_t leaf = 0;
  uint32_t subleaf = 0;
  std::array<uint32_t, 4> answer{};
};

// What one follower gets from the task's call in place of the leader's bytes.
struct OwnOutputNote {
  static constexpr Type kType = Type::OwnOutput;
  auto fields() { return std::tie(replica, bytes); }

  uint32_t replica = 0;
  Bytes bytes;
};

// Bytes that the task's call has copied from a file to a standard stream, inside the kernel.
struct CopiedNote {
  static constexpr Type kType = Type::Copied;
  auto fields() { return std::tie(bytes); }
  Bytes bytes;
};

// All replicas have taken this fault.
struct FaultNote {
  static constexpr Type kType = Type::Fault;
  auto fields() { return std::tie(signal, instruction); }

  int32_t signal = 0;
  uint64_t instruction = 0;
};

// The task made no call, so its next signal came in the middle of its code.
struct PreemptionNote {
  static constexpr Type kType = Type::Preemption;
  static auto fields() { return std::tie(); }
};

struct DivergenceNote {
  struct Account {
    auto fields() { return std::tie(replica, pid, row, payload, happened, backtrace); }
    int32_t replica = 0;
    int32_t pid = 0;
    int32_t row = -1;
    Bytes payload;
    std::string happened;
    std::vector<std::string> backtrace;
  };
  static constexpr Type kType = Type::Divergence;
  auto fields() { return std::tie(reason, offenders, stops, accounts); }

  uint8_t reason = 0;
  uint32_t offenders = 0;  // One bit for each replica.
  uint8_t stops = 0;
  std::vector<Account> accounts;
};

// It follows a DivergenceNote in the same record.
struct Explanation {
  // Each list has one element or none.
  struct Suspect {
    auto fields() { return std::tie(descriptor, peer, bytes, address_at, is_certain); }
    int32_t descriptor = 0;
    std::vector<IpEndpoint> peer;
    std::string bytes;
    std::vector<uint64_t> address_at;
    uint8_t is_certain = 0;
  };
  auto fields() { return std::tie(assessment, signature, summary, suspects); }

  uint8_t assessment = 0;
  std::string signature{};
  std::string summary{};
  std::vector<Suspect> suspects{};
};

// This replica leads from here on. A record that its predecessor has left in fragments is void.
struct HandoverNote {
  static constexpr Type kType = Type::Handover;
  auto fields() { return std::tie(heir); }

  uint32_t heir = 0;
};

struct EndNote {
  static constexpr Type kType = Type::End;
  auto fields() { return std::tie(status, reason); }

  int32_t status = 0;  // tandem's.
  std::string reason;  // Why the recording has ended before the run, if it has.
};

}  // namespace tandem::recording
