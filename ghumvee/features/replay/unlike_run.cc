#include "ghumvee/features/replay/unlike_run.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "ghumvee/core/tasks/signal_actions.h"
#include "ghumvee/formats/recording/call_text.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::replay {
namespace {

constexpr uint64_t kMostDifferences = 10;
constexpr uint64_t kMostOtherFindings = 1000;

}  // namespace

bool is_crash(int signal) {
  return signal == SIGSYS ||
         (signal > 0 && signal < NSIG && (tasks::kCrashSignals & tracee::set_of(signal)) != 0);
}

UnlikeRun::UnlikeRun(Sandbox& sandbox, const recording::RunNote& run, Build build,
                     Listener listener)
    : build_(std::move(build)), listener_(std::move(listener)), rerun_(sandbox, run, 0, &build_) {
  build_.tell = [this](const Finding& finding) { note(finding); };
}

void UnlikeRun::note(const Finding& finding) {
  has_said_why_ = has_said_why_ || finding.kind >= Finding::Kind::Parting;
  const uint64_t ration =
      finding.kind == Finding::Kind::Difference ? kMostDifferences : kMostOtherFindings;
  if (++counts_.at(static_cast<size_t>(finding.kind)) <= ration) listener_(finding);
}

// It has crashed too if it has raised the signal itself, or taken the same fault.
void UnlikeRun::note_death(const Record& record) {
  const int status = record.note<recording::DeathNote>().status;
  const std::vector<Thread*> threads = rerun_.threads_of(record.pid);
  if (threads.empty() || !WIFSIGNALED(status) || !is_crash(WTERMSIG(status))) return;
  Thread& thread = *threads.front();
  const std::string signal = report::signal_name(WTERMSIG(status));
  if (thread.halt() == Halt::Signal || thread.row().call_class == broker::Class::Signal) {
    note({Finding::Kind::Crash, record.number, record.tid,
          fmt::format("ends with {}, as recorded", signal), thread.backtrace()});
  } else if (thread.halt() == Halt::Call) {
    note({Finding::Kind::Parting, record.number, record.tid,
          fmt::format("goes on to {} where the recorded program ended with {}",
                      recording::call_text(thread.row(), thread.capture().payload()), signal)});
  }
}

void UnlikeRun::follow(const Record& record) {
  has_said_why_ = false;
  if (record.type == Type::Death) note_death(record);
  Follower* const follower = rerun_.find(record.tid);
  // What the replicas have parted over is most worth a look.
  if (record.type == Type::Divergence && follower != nullptr &&
      record.note<recording::DivergenceNote>().stops != 0) {
    follower->run_past_the_end();
  }
  if (!has_said_why_ && rerun_.follow(record)) return;
  if (!has_said_why_) {
    note({Finding::Kind::Parting, record.number, record.tid,
          "has a child process that does not repeat the recording"});
  }
  rerun_.drop(record.pid);
}

std::string printable_text(const std::string& text) {
  std::string printable;
  for (const char letter : text) {
    const bool is_plain = letter == '\n' || (letter >= ' ' && letter <= '~');
    printable += is_plain ? std::string(1, letter) : report::printable({&letter, 1});
  }
  return printable;
}

std::vector<std::string> finding_lines(const std::string& who, const Finding& finding) {
  const std::string text = printable_text(finding.text);
  if (finding.kind == Finding::Kind::Dropped) return {fmt::format("{} is dropped: {}", who, text)};
  const bool is_report = finding.kind == Finding::Kind::Report;
  std::vector<std::string> lines{
      fmt::format("at record {}, {} {}", finding.record, who, is_report ? "reports:" : text)};
  if (is_report) {
    for (const std::string_view line : tracee::lines_of(text))
      lines.push_back(fmt::format("  {}", line));
  }
  for (const std::string& frame : finding.backtrace) lines.push_back("    " + frame);
  return lines;
}

void report_finding(report::Reporter& reporter, size_t observer, const std::string& name,
                    Finding finding) {
  const std::string who = fmt::format("observer {}", observer);
  if (!reporter.shows_payloads() && finding.kind <= Finding::Kind::Parting)
    finding.text = "(withheld, since it may hold the program's data)";
  // Builds differ in harmless ways, such as in the version that they name.
  if (finding.kind == Finding::Kind::Difference)
    return reporter.warning("observer-differs", finding_lines(who, finding).front());
  reporter.event("observer", {{"observer", observer},
                              {"command", name},
                              {"kind", name_of(finding.kind)},
                              {"record", finding.record},
                              {"tid", finding.tid},
                              {"text", printable_text(finding.text)},
                              {"backtrace", finding.backtrace}});
  report::say(finding_lines(who, finding));
}

}  // namespace tandem::replay
