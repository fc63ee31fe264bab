#include "ghumvee/features/forensics/forensics.h"

#include "broker/codec.h"
#include "broker/questions.h"
#include "broker/stack_notes.h"
#include "ghumvee/features/forensics/addresses.h"
#include "ghumvee/features/forensics/suspects.h"

namespace tandem::forensics {
namespace {

using tasks::Task;
using tasks::Twin;

// The stream has the inputs of all replicas up to there.
uint64_t position_of_parting(const Task& task, tasks::Offenders offenders) {
  uint64_t position = task.stream()->head();
  for (const Twin* follower : task.followers()) {
    if ((offenders & tasks::bit_of(*follower)) != 0)
      position = std::min(position, task.stream()->cursor(follower->replica.index));
  }
  return position;
}

// Of a write that the replicas have made with different arguments.
std::optional<int> target_of(const report::Divergence& divergence) {
  const report::Account& leader = divergence.accounts.front();
  if (divergence.reason != report::Reason::Arguments || leader.row == nullptr ||
      !leader.row->has(broker::Role::Target))
    return std::nullopt;
  return broker::parse_enter(*leader.row, leader.payload)
      .arguments.at(leader.row->position_of(broker::Role::Target))
      .word;
}

// An attack on data may lead a replica astray without a fault. A file may hold the leader's
// addresses for honest reasons, so those are not searched.
std::optional<report::ForeignAddress> address_among(const Inputs& inputs,
                                                    const Addresses& addresses) {
  for (const Input& input : inputs.latest_first) {
    if (!inputs.is_pending(input) || (!input.is_socket && input.descriptor != STDIN_FILENO))
      continue;
    if (auto found = addresses.find_in(input.bytes)) return found;
  }
  return std::nullopt;
}

// IP-MON needs this to tell one stack from another; see broker/stack_notes.h.
void publish_code(Task& task) {
  broker::StackNotes::Code code{};
  // A follower may come to lead.
  for (const Twin* twin : task.crew) {
    code.count = 0;
    for (const space::Region& region :
         task.process.space->of(*twin).layout.regions.within({0, UINT64_MAX})) {
      if (region.code && code.count < code.spans.size())
        code.spans.at(code.count++) = {twin->local(region.span.start), region.span.size};
    }
    std::ranges::sort(std::span(code.spans).first(code.count), {}, &broker::Span::start);
    twin->tracee.memory().store(task.process.space->hidden.base(*twin) +
                                    broker::hidden::kStackNotes +
                                    offsetof(broker::StackNotes, code),
                                code);
  }
}

class Investigator final : public tasks::Feature {
 public:
  explicit Investigator(tasks::World& world) : world_(world) {}

  void on_program(Task& task, const space::LoadedProgram& /*program*/) override {
    publish_code(task);
  }

  void after_call(Task& task, const broker::Capture& call, int64_t /*result*/) override {
    if (call.row->act == broker::Act::Map && (call.compared[2] & PROT_EXEC) != 0 &&
        (call.compared[3] & MAP_ANONYMOUS) == 0)
      publish_code(task);
  }

  void on_parting(Task& task, tasks::Parting& parting) override try {
    if (!parting.divergence || !task.process.space || !task.stream()) return;
    report::Divergence& divergence = *parting.divergence;
    divergence.differs_only_in_layout = !task.process.space->consults && !divergence.may_be_race &&
                                        world_.options.injection.fault == broker::Fault::None;
    const Addresses addresses(task);
    const Inputs inputs =
        inputs_before(task, position_of_parting(task, parting.offenders), target_of(divergence));
    divergence.leaks_address = addresses.are_leaked(divergence);
    if (!divergence.has_outside_cause) {
      divergence.foreign_address = addresses.met_by_twin();
      if (!divergence.foreign_address && !divergence.leaks_address)
        divergence.foreign_address = address_among(inputs, addresses);
    }
    if (inputs.target && divergence.find_heap_error)
      divergence.heap_error = std::exchange(divergence.find_heap_error, {})();
    divergence.suspects = suspects_among(world_, task, inputs, divergence);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // tandem is short of descriptors, and must report the divergence all the same.
  }

 private:
  tasks::World& world_;
};

}  // namespace

std::unique_ptr<tasks::Feature> investigator(tasks::World& world) {
  return world.options.replicas == 1 ? nullptr : std::make_unique<Investigator>(world);
}

}  // namespace tandem::forensics
