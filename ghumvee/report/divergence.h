// What is known about a divergence.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "broker/row.h"

namespace tandem::report {

// What one replica did where the replicas parted.
struct Account {
  int replica = 0;
  pid_t pid = 0;
  // The call that it made, if any, with the payload of its Enter record. The payload comes from a
  // replica, so it may be cut short or malformed.
  const broker::Row* row = nullptr;
  std::vector<uint8_t> payload;
  // Otherwise what happened, such as "crashed with SIGSEGV at 0x10". With a call, a remark.
  std::string happened;
  std::vector<std::string> backtrace;
  std::function<std::vector<std::string>()> find_backtrace{};  // Until that is done.
};

enum class Reason : uint8_t { Call, Arguments, Result, Crash, Exit, Timeout, Violation };

struct Divergence {
  void find_backtraces() {
    for (Account& account : accounts) {
      if (account.find_backtrace) account.backtrace = std::exchange(account.find_backtrace, {})();
    }
  }

  Reason reason = Reason::Call;
  std::vector<Account> accounts;
  bool may_be_race = false;  // Tasks that share memory have run at the same time.
  bool shows_payloads = true;
  int leader = 0;
};

// Reads a word of the replica's memory; false if it cannot.
using WordReader = std::function<bool(uint64_t address, uint64_t& word)>;

// For a replay, whose files have no path: opens the one that the map names so, or gives -1.
using FileOpener = std::function<int(std::string_view name)>;

// One line for each frame of a stopped task whose program has these registers.
std::vector<std::string> backtrace(pid_t tid, const user_regs_struct& registers,
                                   const WordReader& read_word, const FileOpener& open_file = {});

// The same for a task that had this text in /proc/PID/maps, and may be gone.
std::vector<std::string> backtrace(pid_t tid, std::string maps, const user_regs_struct& registers,
                                   const WordReader& read_word, const FileOpener& open_file = {});

// An address in each frame's code, innermost first. This looks up no symbols.
std::vector<uint64_t> frame_addresses(pid_t tid, const user_regs_struct& registers,
                                      const WordReader& read_word);

}  // namespace tandem::report
