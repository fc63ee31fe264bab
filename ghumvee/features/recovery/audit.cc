#include "ghumvee/features/recovery/audit.h"

#include "broker/call_table.h"
#include "broker/codec.h"
#include "broker/questions.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/features/recovery/repeats.h"

namespace tandem::recovery {
namespace {

using broker::Excuse;
using tasks::Decision;

// Where followers have been excused, until all are past it.
struct Excused {
  std::set<uint64_t> positions;
};

uint32_t written_bytes(const report::Account& account) {
  if (account.row == nullptr || !holds_its_bytes(*account.row)) return 0;
  const broker::EnteredCall call = broker::parse_enter(*account.row, account.payload);
  const std::vector<broker::Piece>& pieces = call.arguments[1].pieces;
  return pieces.empty() ? 0 : pieces.front().size;
}

const broker::Row& row_in_lockstep(Twin& twin) {
  const tracee::Registers& registers = twin.tracee.registers();
  return broker::find_row(tracee::number_in(registers), tracee::arguments_in(registers));
}

// Null unless the follower has stopped at the payload of an Enter record of its own call.
std::optional<broker::RecordHeader> differing_enter(const Task& task, const Twin& follower) {
  const broker::TaskState state = task.state_in(follower);
  const auto record = task.stream()->next_record(follower.replica.index);
  const bool is_own_call =
      record && record->header.type == broker::RecordType::Enter &&
      record->header.row == index_of(broker::find_row(state.number, state.frame.arguments()));
  return is_own_call && state.excuse.state == Excuse::State::Asked ? std::optional(record->header)
                                                                   : std::nullopt;
}

// A call that changes the process itself would leave the replicas unlike, and so would a read
// whose bytes do not fit.
bool can_be_excused(const Task& task, Twin& follower) {
  const broker::Row* row = nullptr;
  if (task.arrival_of(follower) == Arrival::Mismatch) {
    if (const auto enter = differing_enter(task, follower)) row = &broker::rows()[enter->row];
  } else if (task.arrival_of(follower) == Arrival::Call &&
             &row_in_lockstep(follower) == &row_in_lockstep(task.leader())) {
    row = &row_in_lockstep(follower);
  }
  return row != nullptr && row->runs == broker::Runs::Leader &&
         row->call_class != broker::Class::Read && !task.process.space->consults;
}

class Audit final : public tasks::Feature {
 public:
  explicit Audit(World& world) : world_(world) {}

  void judge(Task& task, report::Reason reason, Decision& decision) override {
    std::vector<Twin*> offenders;
    std::ranges::copy_if(task.followers(), std::back_inserter(offenders), [&](const Twin* twin) {
      return (decision.evicted & tasks::bit_of(*twin)) != 0;
    });
    const auto can_go_on = [&task](Twin* twin) { return can_be_excused(task, *twin); };
    if (reason != report::Reason::Arguments || offenders.empty() ||
        !std::ranges::all_of(offenders, can_go_on))
      return;
    decision = {Decision::Kind::Excuse};
    // The rendezvous will find the same difference, and has the leader's own call to show.
    const auto enter = differing_enter(task, *offenders.front());
    if (!enter || enter->route < broker::Route::Lockstep) return;
    excuse(task, *offenders.front(), {Excuse::State::Given, 0, 0});
    lockstep::let_go_on(world_, task, *offenders.front());
    decision = {Decision::Kind::Undecided};
  }

  void on_parting(Task& task, tasks::Parting& parting) override {
    if (parting.decision.kind != Decision::Kind::Excuse || !parting.divergence) return;
    report::Divergence& divergence = *parting.divergence;
    bool is_news = true;
    for (size_t index = 1; index < task.crew.size(); ++index) {
      Twin& follower = *task.crew[index];
      if ((parting.offenders & tasks::bit_of(follower)) == 0) continue;
      if (task.arrival_of(follower) == Arrival::Mismatch) is_news = is_first_there(task, follower);
      excuse(task, follower,
             {Excuse::State::Given, written_bytes(divergence.accounts.front()),
              written_bytes(divergence.accounts.at(index))});
    }
    if (!is_news || !repeats_.is_worth_reporting(task, parting)) parting.divergence.reset();
  }

 private:
  static bool is_first_there(const Task& task, const Twin& follower) {
    tasks::Domain& stream = *task.stream();
    std::set<uint64_t>& positions = stream.attached.of<Excused>().positions;
    std::erase_if(positions, [&](uint64_t at) { return stream.followers_have_reached(at + 1); });
    return positions.insert(stream.cursor(follower.replica.index)).second;
  }

  static void excuse(const Task& task, const Twin& follower, Excuse excuse) {
    follower.tracee.memory().store(
        task.state_address(follower) + offsetof(broker::TaskState, excuse), excuse);
  }

  World& world_;
  Repeats repeats_{world_};
};

}  // namespace

std::unique_ptr<tasks::Feature> audit(World& world) {
  if (world.options.recovery.mode != config::OnDivergence::Audit) return nullptr;
  return std::make_unique<Audit>(world);
}

}  // namespace tandem::recovery
