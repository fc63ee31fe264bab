#include "ghumvee/features/replay/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "ghumvee/features/replay/player.h"
#include "ghumvee/features/replay/standard_streams.h"
#include "ghumvee/features/replay/thread.h"
#include "ghumvee/features/replay/unlike_run.h"
#include "ghumvee/formats/evidence/core_file.h"
#include "ghumvee/formats/recording/call_text.h"
#include "ghumvee/formats/recording/explanations.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/formats/report/reporter.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::replay {
namespace {

using report::Reason;
using report::say;

// Writes the core file, and beside it the programs and libraries that gdb needs. Says how to open
// it.
void write_core(const std::vector<Thread*>& threads, int signal, const std::string& path) {
  if (threads.empty())
    throw Error("cannot write a core file: no process is running at this record");
  Thread& first = *threads.front();
  evidence::CoreSubject subject{
      raw(first.twin().process), {}, signal, [](broker::Span) { return false; }};
  for (Thread* thread : threads)
    subject.threads.push_back({raw(thread->tracee().tid()), thread->tracee().registers()});
  const evidence::CoreSummary summary = evidence::CoreFile(subject).write(path);

  const std::string folder = path + ".files";
  first.sandbox().files.export_code(read_file(first.tracee().proc_path("maps")), folder);
  report::say({summary.is_complete ? "to open the core file:"
                                   : "to open the core file, which lacks the largest mappings:",
               report::printable(fmt::format(
                   "  gdb -iex 'set sysroot {0}' -iex 'set solib-search-path {0}' '{0}/{1}' '{2}'",
                   folder, last_name(first.memory().executable), path))});
}

bool is_same(const report::Account& left, const report::Account& right) {
  return left.row == right.row && left.payload == right.payload && left.happened == right.happened;
}

class Replay {
 public:
  explicit Replay(const Request& request)
      : request_(request),
        reader_(request.file),
        reporter_(request.events_file, {}),
        player_(reader_, request.shows_progress) {
    const auto replicas = static_cast<uint32_t>(reader_.run().windows.size());
    if (request.core_replica.value_or(0) >= replicas)
      throw Error(fmt::format("the recording has only replicas 0 to {}", replicas - 1));
    // A follower does what the leader does, until it diverges.
    const bool diverges = (reader_.blocks().flags_ahead() & recording::kHoldsDivergence) != 0;
    for (uint32_t replica = 0; replica < replicas; ++replica) {
      if (replica == 0 || diverges || replica == request.core_replica)
        replicas_.emplace_back(player_.sandbox(), reader_.run(), replica);
    }
    for (const std::vector<std::string>& command : request.observers) add_observer(command);
  }

  int run() {
    while (const Record* record = player_.next()) {
      for (UnlikeRun& observer : observers_) observer.follow(*record);
      if (const std::optional<int> status = play(*record)) return *status;
    }
    if (streams_.missing_bytes() != 0) {
      say({fmt::format("{} bytes of the output were spliced, and are not in the recording",
                       streams_.missing_bytes())});
    }
    if (!reader_.status()) say({reader_.shortfall() + "; the replay ends there"});
    if (request_.stop_at) {
      throw Error(fmt::format("cannot stop at record {}: the recording has only {}",
                              *request_.stop_at, player_.sandbox().record_number));
    }
    if (!request_.core_file.empty()) say({"no core file: nothing has crashed or diverged"});
    return reader_.status().value_or(0);
  }

 private:
  void add_observer(const std::vector<std::string>& command) {
    const size_t index = observers_.size() + 1;
    Build build(command, request_.rules);
    build.count_rule = [this, index](const std::string& rule) {
      reporter_.rule_used(rule, fmt::format("observer {}", index));
    };
    const auto tell = [this, index, name = build.name()](const Finding& finding) {
      report_finding(reporter_, index, name, finding);
    };
    observers_.emplace_back(player_.sandbox(), reader_.run(), std::move(build), tell);
  }

  // Gives the exit status if the replay ends here.
  std::optional<int> play(const Record& record) {
    if (record.pid != 0) last_pid_ = record.pid;
    note_pids(record);
    if (record.type == Type::Divergence) {
      if (const std::optional<int> status = on_divergence(record)) return status;
    } else if (record.type == Type::Death) {
      if (const std::optional<int> status = on_death(record)) return status;
    } else if (record.type == Type::Handover) {
      drop((1U << record.note<recording::HandoverNote>().heir % broker::kMaxReplicas) - 1);
    }
    uint32_t parted = 0;
    for (Rerun& rerun : replicas_) parted |= rerun.follow(record) ? 0 : 1U << rerun.replica();
    if ((parted & leader()) != 0) return on_departure(record);
    if (parted != 0 && report_divergence(record, parted)) return kDiverged;
    drop(parted);
    streams_.follow(record);
    if (record.type == Type::Death) real_pids_.erase(record.pid);

    if (record.number != request_.stop_at) return std::nullopt;
    say({fmt::format("stopped at record {}", record.number)});
    leave_core();
    return 0;
  }

  [[nodiscard]] uint32_t leader() const { return 1U << replicas_.front().replica(); }

  // One always stays, since a run has a leader to its end.
  void drop(uint32_t replicas) {
    const auto goes = [=](const Rerun& rerun) { return (replicas >> rerun.replica() & 1U) != 0; };
    if (!std::ranges::all_of(replicas_, goes)) replicas_.remove_if(goes);
  }

  void note_pids(const Record& record) {
    if (record.type == Type::Program)
      real_pids_[record.pid] = record.note<recording::ProgramNote>().real_pids;
    if (record.type != Type::Clone) return;
    const auto child = record.note<recording::CloneNote>();
    real_pids_[child.pid] = child.real_pids;
  }

  // True if the replay ends with it.
  bool leave_core(int signal = 0, std::optional<uint32_t> faulty = {}) {
    if (request_.core_file.empty()) return false;
    const uint32_t replica =
        request_.core_replica.value_or(faulty.value_or(replicas_.front().replica()));
    const auto rerun = std::ranges::find(replicas_, replica, &Rerun::replica);
    write_core(rerun == replicas_.end() ? std::vector<Thread*>{} : rerun->threads_of(last_pid_),
               signal, request_.core_file);
    return true;
  }

  std::optional<int> on_death(const Record& record) {
    const int status = record.note<recording::DeathNote>().status;
    const std::vector<Thread*> threads = replicas_.front().threads_of(record.pid);
    if (!WIFSIGNALED(status) || !is_crash(WTERMSIG(status)) || threads.empty()) return std::nullopt;
    const report::Account account = threads.front()->account();
    std::vector<std::string> lines{
        fmt::format("process {} {}, at record {}", record.pid,
                    threads.front()->halt() == Halt::Signal
                        ? account.happened
                        : "was killed by " + report::signal_name(WTERMSIG(status)),
                    record.number)};
    for (const std::string& frame : account.backtrace) lines.push_back("    " + frame);
    say(lines);
    if (request_.stop_at || !leave_core(WTERMSIG(status))) return std::nullopt;
    return kKilledBySignal + WTERMSIG(status);
  }

  std::vector<report::Account> accounts_of(const Record& record) {
    std::vector<report::Account> accounts;
    const std::vector<int32_t>& pids = real_pids_[record.pid];
    for (const Rerun& rerun : replicas_) {
      if (Follower* follower = rerun.find(record.tid)) {
        accounts.push_back(follower->thread().account());
        accounts.back().pid = rerun.replica() < pids.size() ? pids[rerun.replica()] : 0;
      }
    }
    return accounts;
  }

  // True if the replay ends with it.
  bool report_divergence(const Record& record, uint32_t offenders) {
    report::Divergence divergence{Reason::Arguments, accounts_of(record)};
    uint32_t faulty = std::countr_zero(offenders);
    int signal = 0;
    for (const report::Account& account : divergence.accounts) {
      Thread& thread = std::ranges::find(replicas_, account.replica, &Rerun::replica)
                           ->find(record.tid)
                           ->thread();
      if (thread.halt() == Halt::Signal && signal == 0) {
        divergence.reason = Reason::Crash;
        faulty = account.replica;
        signal = thread.tracee().signal_info().si_signo;
      } else if (signal == 0 && account.row != divergence.accounts.front().row) {
        divergence.reason = account.row == nullptr || divergence.accounts.front().row == nullptr
                                ? Reason::Timeout
                                : Reason::Call;
      }
    }
    if (record.type == Type::Enter && record.route == broker::Route::Relaxed)
      divergence.accounts.front().happened = "this call is relaxed, so it may have run";
    divergence.leader = divergence.accounts.front().replica;
    add_explanation_ahead(request_.file, record, divergence);
    reporter_.divergence(divergence);
    reproduced_ |= offenders;
    return !request_.stop_at && leave_core(signal, faulty);
  }

  // Where a follower has parted from a record, that has been reported already.
  std::optional<int> on_divergence(const Record& record) {
    const auto note = record.note<recording::DivergenceNote>();
    if (reproduced_ == 0 || (note.stops == 0 && (note.offenders & reproduced_) == 0)) {
      for (const Rerun& rerun : replicas_) {
        if (Follower* follower = rerun.find(record.tid)) follower->run_past_the_end();
      }
      const std::vector<report::Account> accounts = accounts_of(record);
      uint32_t offenders = 0;
      for (const report::Account& account : accounts)
        offenders |= is_same(account, accounts.front()) ? 0 : 1U << account.replica;
      if (offenders == 0) retell(record);
      if (offenders != 0 ? report_divergence(record, offenders)
                         : !request_.stop_at && leave_core()) {
        return kDiverged;
      }
      if ((note.offenders & leader()) == 0) drop(offenders);
    }
    drop(note.stops != 0 ? note.offenders & ~leader() : note.offenders);
    return std::nullopt;
  }

  void retell(const Record& record) {
    say(
        {"this divergence does not happen again: its cause was outside the program, such as a "
         "signal, a rehearsal, a variant or the monitor's own memory. It was recorded as "
         "follows."});
    report::Divergence divergence = reader_.divergence_in(record.note<recording::DivergenceNote>());
    add_explanation(record, divergence);
    reporter_.divergence(divergence);
  }

  int on_departure(const Record& record) {
    const report::Account account = replicas_.front().find(record.tid)->thread().account();
    std::string what = account.happened;
    if (account.row != nullptr) {
      what =
          record.type == Type::Enter
              ? recording::contrast_text(*account.row, account.payload, *record.row, record.payload)
              : "is in " + recording::call_text(*account.row, account.payload);
    }
    std::vector<std::string> lines{
        fmt::format("the replay departs from the recording at record {}: thread {} {}",
                    record.number, record.tid, what)};
    for (const std::string& frame : account.backtrace) lines.push_back("    " + frame);
    say(lines);
    leave_core();
    while (const Record* later = reader_.next()) {
      if (later->type != Type::Divergence) continue;
      retell(*later);
      return kDiverged;
    }
    return kOwnError;
  }

  const Request& request_;
  recording::Reader reader_;
  report::Reporter reporter_;
  Player player_;
  std::list<Rerun> replicas_;  // The leader is first.
  std::list<UnlikeRun> observers_;
  StandardStreams streams_;
  std::map<int32_t, std::vector<int32_t>> real_pids_;
  int32_t last_pid_ = 0;
  uint32_t reproduced_ = 0;  // One bit for each replica whose divergence has been reported.
};

}  // namespace

int replay(const Request& request) { return Replay(request).run(); }

}  // namespace tandem::replay
