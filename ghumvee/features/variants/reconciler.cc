// Applies the divergence rules to a follower whose call is not simply the leader's.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "broker/results.h"
#include "ghumvee/core/lockstep/own_layouts.h"
#include "ghumvee/features/variants/consultation.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::variants {
namespace {

using broker::Question;
using broker::RecordType;
using broker::Ruling;
using rules::Action;

class Reconciler {
 public:
  Reconciler(Asker& asker, broker::Consultation& consultation)
      : asker_(asker), consultation_(consultation), state_(state_of(asker)) {}

  std::optional<int64_t> answer() {
    consultation_.ruling = Ruling::AsUsual;
    if (asker_.twin.replica.leads() && consultation_.question != Question::TookOver) return {};
    const std::optional<int64_t> result = consultation_.question == Question::Differs ? judge()
                                          : consultation_.question == Question::Resulted
                                              ? take_result()
                                              : state_.matcher.take_answer(true);
    consultation_.is_in_rule = state_.matcher.is_in_rule();
    return result;
  }

 private:
  static Reconciliation& state_of(Asker& asker) {
    auto& state = asker.task.attached.of<Reconciliations>().at(asker.twin.replica.index);
    if (!state) state.emplace(asker.rules());
    return *state;
  }

  // All fragments of the record at the cursor. Null if it is too large, or not this task's.
  [[nodiscard]] std::optional<tasks::StreamRecord> whole_record(RecordType type) const {
    const tasks::Domain& domain = *asker_.task.process.domain;
    const uint64_t limit =
        broker::largest_judged_record(asker_.world.options.policy.lead.buffer_bytes);
    const uint64_t start = domain.cursor(asker_.twin.replica.index);
    std::optional<tasks::StreamRecord> whole;
    for (uint64_t at = start; at < domain.head() && at - start <= limit;) {
      tasks::StreamRecord part = domain.record_at(at);
      const broker::RecordHeader header = part.header;
      if (header.type != type || header.task != asker_.task.id) break;
      at += broker::record_bytes(part.payload.size());
      if (whole) {
        whole->payload.insert(whole->payload.end(), part.payload.begin(), part.payload.end());
      } else {
        whole = std::move(part);
      }
      if ((header.flags & broker::kMoreFragments) == 0) return whole;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string path_of(int fd) const {
    return read_link(asker_.task.leader().tracee.descriptor_path(fd));
  }

  std::optional<rules::Call> leaders_call() {
    const std::optional<tasks::StreamRecord> record = whole_record(RecordType::Enter);
    if (!record || record->header.row >= broker::rows().size()) return std::nullopt;
    std::optional<rules::Call> call =
        rules::Call::parse(broker::rows()[record->header.row], record->payload);
    if (!call) return std::nullopt;
    enter_ = record->header;
    call->path_of = [this](int fd) { return path_of(fd); };
    call->libraries = [this, site = record->header.value] {
      return std::vector{file_at(asker_.task.leader(), asker_.task.leader().local(site))};
    };
    return call;
  }

  // Where no rule can judge a call, IP-MON compares it as usual. But IP-MON cannot go on with a
  // rule that is half matched, so that is a divergence.
  std::nullopt_t leave_to_comparison() {
    if (state_.matcher.unfinished() != nullptr || state_.matcher.is_coalescing()) {
      consultation_.ruling = Ruling::Diverge;
    }
    return std::nullopt;
  }

  std::optional<int64_t> judge() {
    state_.approved.reset();
    state_.before.reset();
    consultation_.wants_result = false;
    const std::optional<rules::Call> leaders = leaders_call();
    if (!leaders) return leave_to_comparison();
    rules::Call own = rules::Call::of(*asker_.call);
    lockstep::align_addresses(asker_.task, asker_.twin, *leaders, own);
    own.path_of = leaders->path_of;
    own.libraries = [this, callers = std::optional<std::vector<std::string>>()]() mutable {
      if (!callers) callers = callers_of(asker_.twin, asker_.state.frame);
      return *callers;
    };

    const bool is_plain = !state_.matcher.must_see(*own.row) && leaders->equals(own);
    if (is_plain) {
      approve(*leaders, Ruling::Agree);
      return std::nullopt;
    }
    state_.before = state_.matcher;
    const rules::Verdict verdict = state_.matcher.next(&*leaders, own);
    if (verdict.used != nullptr) {
      asker_.world.reporter.rule_used(verdict.used->name,
                                      fmt::format("replica {}", asker_.twin.replica.index));
    }
    return carry_out(verdict, *leaders);
  }

  void approve(const rules::Call& leaders, Ruling ruling) {
    const bool may_pass = std::ranges::all_of(asker_.world.features, [&](tasks::Feature* feature) {
      return feature->on_approval(asker_.task, asker_.twin, enter_, leaders);
    });
    consultation_.ruling = may_pass ? ruling : Ruling::Diverge;
  }

  std::optional<int64_t> carry_out(const rules::Verdict& verdict, const rules::Call& leaders) {
    switch (verdict.action) {
      case Action::Agree:
      case Action::Skip:
        approve(leaders, verdict.action == Action::Agree ? Ruling::Agree : Ruling::Skip);
        consultation_.wants_result = true;
        state_.approved = {leaders.row, leaders.arguments, leaders.inputs};
        return std::nullopt;
      case Action::Answer: return give(verdict.result);
      case Action::Run: return run_locally(asker_);
      default:
        const std::optional<int64_t> result = run_in_overlay(asker_);
        return result ? result : leave_to_comparison();
    }
  }

  int64_t give(const rules::Result& result) {
    broker::Capture& call = *asker_.call;
    for (size_t at = 0; at < call.outputs.size(); ++at) {
      broker::Output& output = call.outputs[at];
      // What the kernel reads and then writes stays as it is.
      if (output.kind != broker::Kind::InOut && output.kind != broker::Kind::PollFds) {
        std::memset(output.data, 0, output.capacity);
      }
      if (at < result.outputs.size()) {
        result.outputs[at].copy(reinterpret_cast<char*>(output.data), output.capacity);
      }
    }
    return asker_.deliver(result.value);
  }

  std::optional<int64_t> take_result() {
    state_.approved.reset();
    const std::optional<tasks::StreamRecord> first =
        asker_.task.process.domain->next_record(asker_.twin.replica.index);
    if (!first) return std::nullopt;
    const bool signal_follows = (first->header.flags & broker::kSignalFollows) != 0;
    if (broker::is_restart(first->header.value) && state_.before) {
      state_.matcher = std::move(*std::exchange(state_.before, std::nullopt));
    } else if (state_.matcher.needs_result()) {
      const std::optional<tasks::StreamRecord> whole = whole_record(RecordType::Result);
      if (!whole) consultation_.ruling = Ruling::Diverge;
      const tasks::StreamRecord& record = whole ? *whole : *first;
      state_.matcher.note_result(rules::Result::parse(record.header.value, record.payload));
    }
    return state_.matcher.take_answer(signal_follows);
  }

  Asker& asker_;
  broker::Consultation& consultation_;
  Reconciliation& state_;
  broker::RecordHeader enter_;  // Of the leader's call that is being judged.
};

}  // namespace

std::optional<int64_t> reconcile(Asker& asker, broker::Consultation& consultation) {
  return Reconciler(asker, consultation).answer();
}

}  // namespace tandem::variants
