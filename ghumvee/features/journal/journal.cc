#include "ghumvee/features/journal/journal.h"

#include <fcntl.h>

#include "broker/questions.h"
#include "broker/results.h"
#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/formats/recording/explanations.h"

namespace tandem::journal {
namespace {

using recording::Bytes;
using recording::Tap;

}  // namespace

void Journal::open(tasks::World& world, recording::Recorder& recorder) {
  world_ = &world;
  recorder_ = &recorder;
  files_.emplace(recorder);
  recorder.post({.write = [payload = packed(description_of(world))](recording::Encoder& encoder) {
    encoder.add({.type = recording::Type::Run}, payload);
    encoder.flush();
  }});
}

void Journal::abandon(const std::string& reason) {
  if (!is_open()) return;
  std::exchange(recorder_, nullptr)->ask_to_end(0, reason);
  files_.reset();
}

void Journal::close(int status) {
  if (!is_open()) return;
  end_streams(true);
  std::exchange(recorder_, nullptr)->ask_to_end(status, {});
  files_.reset();
}

void Journal::attempt(const std::function<void()>& action) {
  try {
    if (is_open()) action();
  } catch (const Error& error) {
    abandon(error.what());
  }
}

std::shared_ptr<Tap> Journal::tap_of(const Process& process) {
  if (!process.domain) return nullptr;
  if (const auto found = taps_.find(process.domain); found != taps_.end()) {
    return found->second.lock();
  }
  end_streams(false);
  auto tap = std::make_shared<Tap>(++domains_, process.domain->state(),
                                   world_->options.policy.lead.buffer_bytes,
                                   world_->options.recovery.replaces_leader());
  taps_.emplace(process.domain, tap);
  return tap;
}

void Journal::end_streams(bool ends_all) {
  std::erase_if(taps_, [&](const auto& entry) {
    if (!ends_all && !entry.first.expired()) return false;
    recorder_->post({.after = entry.second.lock(), .takes_all = true, .ends_stream = true});
    return true;
  });
}

void Journal::post(const Process& process, recording::FragmentHeader header, Bytes payload,
                   bool takes_all) {
  attempt([&] {
    const std::shared_ptr<Tap> tap = tap_of(process);
    header.domain = tap ? tap->domain() : 0;
    if (is_note(header.type)) header.value = raw(process.pid);
    recorder_->post_record(header, std::move(payload), tap, takes_all);
  });
}

void Journal::keep_order(const Process& process) {
  attempt([&] { recorder_->post({.after = tap_of(process)}); });
}

void Journal::on_program(Task& task, const space::LoadedProgram& program) {
  has_unlike_replicas_ = has_unlike_replicas_ || program.space->consults;
  attempt([&] {
    recording::ProgramNote description = description_of(task, program);
    for (const auto& [path, span] : program.of(task.leader()).objects) {
      const UniqueFd file(::open(path.c_str(), O_PATH | O_CLOEXEC));
      if (!file && task.leader().tracee.is_gone()) break;
      const std::optional<uint32_t> slot = files_->store(checked(file.get(), "read " + path), true);
      if (!slot) throw Error(path + " has been replaced");
      description.objects.push_back({*slot, span});
    }
    note(task, description);
  });
  note_rewrites(task);
}

void Journal::on_clone(Task& parent, Task& child, const clone_args& request) {
  attempt([&] {
    const std::shared_ptr<Tap> tap = tap_of(child.process);
    const space::Twin& leader = parent.leader();
    const int32_t pidfd = (request.flags & CLONE_PIDFD) == 0
                              ? -1
                              : leader.tracee.memory().load<int32_t>(leader.local(request.pidfd));
    note(parent,
         recording::CloneNote{raw(child.tid()), raw(child.process.pid), tap ? tap->domain() : 0,
                              child.id, pidfd, real_pids_of(child.process)});
    keep_order(child.process);
  });
}

loop::Co<std::optional<int64_t>> Journal::before_call(Task& task, const broker::Capture& call) {
  keep_order(task.process);
  if (ends_task(*call.row))
    note(task,
         recording::ExitNote{static_cast<uint8_t>(call.row->act == broker::Act::ExitProcess)});
  co_return std::nullopt;
}

void Journal::after_call(Task& task, const broker::Capture& call, int64_t result) {
  if (call.row->runs != broker::Runs::Leader) note(task, recording::RanNote{result});
  note_rewrites(task);
}

void Journal::on_own_output(Task& task, const space::Twin& twin, std::string_view bytes) {
  note(task, recording::OwnOutputNote{twin.replica.index, {bytes.begin(), bytes.end()}});
}

void Journal::on_fault(Task& task, int signal, uint64_t instruction) {
  note(task, recording::FaultNote{signal, instruction});
}

// It gets the two records that IP-MON would have written for a relaxed call.
void Journal::on_own_call(Task& task, broker::Capture& call, int64_t result) {
  if (is_open()) {
    const space::Twin& leader = task.leader();
    recording::FragmentHeader header{
        .task = task.id,
        .row = static_cast<uint16_t>(index_of(*call.row)),
        .type = recording::Type::Enter,
        .route = broker::Route::Relaxed,
        .time_ms = world_->clock.now_ms(),
        .value = static_cast<int64_t>(leader.portable(task.state_in(leader).frame.rip))};
    post(task.process, header, lockstep::staged_call(task, leader)->payload(), true);
    tracee::RemoteMemory memory = leader.tracee.memory();
    broker::fetch_outputs(call, result, memory);
    std::vector<std::string> outputs;
    for (const broker::Output& output : call.outputs)
      outputs.emplace_back(reinterpret_cast<const char*>(output.data), output.filled);
    header.type = recording::Type::Result;
    header.value = broker::portable_result(*call.row, result, leader.replica.window);
    post(task.process, header, broker::result_payload(outputs), true);
  }
  note_rewrites(task);
}

// With layouts of their own, each twin maps the file by itself.
void Journal::on_mapping(Task& task, int file, bool is_code) {
  if (!task.leader().replica.leads()) return;
  attempt([&] {
    if (const auto slot = files_->store(file, is_code)) note(task, recording::MappingNote{*slot});
  });
}

void Journal::note_rewrites(const Task& task) {
  space::AddressSpace& space = task.process.space->of(task.leader());
  for (image::Rewrite& rewrite : std::exchange(space.new_rewrites, {})) {
    if (!is_open()) return;
    recording::RewriteNote changes{{rewrite.stub_address, std::move(rewrite.stubs)}, {}, {}};
    for (image::Patch& patch : rewrite.patches)
      changes.patches.push_back({patch.address, std::move(patch.bytes)});
    for (const image::Trap& trap : rewrite.traps) {
      changes.traps.push_back({trap.address, trap.resume,
                               static_cast<uint8_t>(trap.action == image::Trap::Action::Cpuid)});
    }
    note(task, changes);
  }
}

void Journal::note_file_change(const Task& task, int file, broker::Span changed) {
  attempt([&] { files_->note_change(file, changed, tap_of(task.process)); });
}

void Journal::note_cpuid(const Task& task, const recording::CpuidNote& answer) {
  constexpr size_t kMostAnswers = 4096;
  if (!is_open() || cpuid_answers_.size() == kMostAnswers) return;
  if (cpuid_answers_.emplace(answer.leaf, answer.subleaf).second) note(task, answer);
}

void Journal::on_parting(Task& task, tasks::Parting& parting) {
  if (!is_open() || !parting.divergence) return;
  parting.divergence->find_backtraces();
  Bytes payload = packed(description_of(parting));
  recording::Explanation explanation = recording::explanation_of(*parting.divergence);
  recording::pack(payload, explanation);
  post(task.process, {.task = task.id, .type = recording::Type::Divergence}, std::move(payload),
       !parting.decision.voids_stream);
}

void Journal::on_void(Process& process, uint64_t position) {
  attempt([&] {
    const std::shared_ptr<Tap> tap = tap_of(process);
    if (!tap) return;
    recorder_->post({.write = [tap, position, head = tap->head()](recording::Encoder& encoder) {
      tap->leave_out(position, head, encoder);
    }});
  });
}

void Journal::on_handover(const space::Replica& heir) {
  if (has_unlike_replicas_) abandon("the leader was replaced by a replica that is unlike it");
  attempt([&] {
    for (const auto& [pid, process] : world_->processes)
      recorder_->post({.after = tap_of(process), .takes_all = true});
    recorder_->post_record({.type = recording::Type::Handover},
                           packed(recording::HandoverNote{heir.index}));
  });
}

void Journal::on_death(Process& process, int status) {
  post(process, {.type = recording::Type::Death}, packed(recording::DeathNote{status}), true);
}

}  // namespace tandem::journal
