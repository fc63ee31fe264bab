#include "ghumvee/features/variants/consultation.h"

#include "broker/questions.h"
#include "broker/results.h"
#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/features/variants/unmet_sources.h"

namespace tandem::variants {

using broker::Question;
using broker::Ruling;

namespace {

bool maps_code(const broker::Capture& call) {
  return call.row->act == broker::Act::Map && call.row->has(broker::Role::Source) &&
         (call.compared[2] & PROT_EXEC) != 0;
}

class Consultations final : public tasks::Feature {
 public:
  explicit Consultations(World& world) : world_(world), sources_(world) {}

  bool on_question(Task& task, Twin& twin) override {
    if (!task.process.space->consults) return false;
    const uint64_t address = task.state_address(twin) + offsetof(broker::TaskState, consultation);
    auto consultation = twin.tracee.memory().load<broker::Consultation>(address);
    if (consultation.question == Question::None) return false;

    Asker asker(world_, task, twin);
    std::optional<int64_t> result;
    if (consultation.question == Question::IsOwn) {
      result = run_if_own(asker);
      consultation.ruling = Ruling::AsUsual;
    } else {
      result = reconcile(asker, consultation);
    }
    if (result) consultation.ruling = Ruling::Done;
    if (result && consultation.question == Question::IsOwn && twin.replica.leads())
      note_own_call(asker, *result);
    if (result && maps_code(*asker.call)) sources_.look_at(twin);
    twin.tracee.memory().store(address, consultation);
    twin.tracee.return_from_call(result.value_or(0));
    return true;
  }

  std::optional<rules::Call> take_approved_call(Task& task, const Twin& follower) override {
    auto& state = task.attached.of<Reconciliations>().at(follower.replica.index);
    return state ? std::exchange(state->approved, std::nullopt) : std::nullopt;
  }

  // Variants run the first program only. After an exec all replicas run the leader's file.
  void before_load(space::LoadSettings& settings, bool is_first_program) override {
    const config::VariantOptions& variants = world_.options.variants;
    broker::Unlikeness& unlikeness = settings.shared.unlikeness;
    unlikeness.has_own_layouts =
        settings.leaves_to_kernel || (is_first_program && !variants.list.empty());
    unlikeness.consults = unlikeness.has_own_layouts || variants.has_rules_for_voters();
    if (!unlikeness.consults) return;
    const rules::Matcher matcher(variants.rules, rules::Role::Voter);
    for (const broker::Row& row : broker::rows()) {
      const bool may_be_private =
          !variants.rules.private_paths.empty() &&
          std::ranges::count(row.args, broker::Kind::String, &broker::Arg::kind) != 0;
      if (may_be_private || (unlikeness.has_own_layouts && concerns_memory(row)))
        unlikeness.maybe_own.add(row);
      if (matcher.must_see(row)) unlikeness.watched.add(row);
    }
  }

  void on_program(Task& task, const space::LoadedProgram& /*program*/) override {
    for (PrivateFiles& files : task.process.attached.of<PrivateFilesOfAll>())
      std::erase_if(files, [](const auto& entry) { return entry.second.closes_on_exec; });
    for (const Twin* twin : task.crew) sources_.look_at(*twin);
  }

  void after_call(Task& task, const broker::Capture& call, int64_t /*result*/) override {
    if (maps_code(call)) sources_.look_at(task.leader());
  }

  void on_parting(Task& /*task*/, tasks::Parting& /*parting*/) override { sources_.warn(); }
  void on_end() override { sources_.warn(); }

  void on_clone(Task& parent, Task& child, const clone_args& /*request*/) override {
    child.process.attached.of<PrivateFilesOfAll>() =
        parent.process.attached.of<PrivateFilesOfAll>();
  }

 private:
  // An allowlist is learned from the counts, and it binds these calls too.
  void note_own_call(Asker& asker, int64_t result) {
    auto& counts = world_.stats.at(index_of(asker.row())).by_route;
    ++counts.at(static_cast<size_t>(broker::Route::Lockstep)).calls;
    world_.tell(&Feature::on_own_call, asker.task, *asker.call, result);
  }

  World& world_;
  UnmetSources sources_;
};

}  // namespace

Asker::Asker(World& run, Task& caller, Twin& asking)
    : world(run),
      task(caller),
      twin(asking),
      state(caller.state_in(asking)),
      staged(lockstep::own_arguments(asking)),
      call(asking, tracee::number_in(asking.tracee.registers()), staged) {}

std::optional<std::string> Asker::text(size_t position) const {
  const broker::Input* input = call->input_of(position);
  if (input == nullptr || input->faulted || input->size == 0 ||
      input->data[input->size - 1] != std::byte{0}) {
    return std::nullopt;
  }
  return reinterpret_cast<const char*>(input->data);
}

int64_t Asker::deliver(int64_t result) {
  broker::settle_outputs(*call, result);
  tracee::RemoteMemory memory = twin.tracee.memory();
  return broker::deliver_outputs(*call, memory, result);
}

std::unique_ptr<tasks::Feature> consultations(tasks::World& world) {
  const config::RunOptions& options = world.options;
  if (options.layout != config::Layout::Kernel && options.variants.list.empty() &&
      !options.variants.has_rules_for_voters())
    return nullptr;
  return std::make_unique<Consultations>(world);
}

}  // namespace tandem::variants
