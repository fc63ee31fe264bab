#include "ghumvee/core/tasks/journal.h"

#include <fcntl.h>
#include <sys/resource.h>

namespace tandem::tasks {
namespace {

using recording::Bytes;
using recording::Tap;

std::vector<int32_t> real_pids_of(const Process& process) {
  std::vector<int32_t> pids;
  for (const RealPid pid : process.real_pids) pids.push_back(raw(pid));
  return pids;
}

Bytes bytes_in(const Twin& twin, broker::Span span) {
  Bytes bytes(span.size);
  twin.tracee.memory().read(twin.local(span.start), bytes.data(), bytes.size());
  return bytes;
}

uint64_t soft_limit(const Twin& twin, __rlimit_resource resource) {
  rlimit limit{};
  if (prlimit(raw(twin.process), resource, nullptr, &limit) != 0) getrlimit(resource, &limit);
  return limit.rlim_cur;
}

recording::ProgramNote description_of(Task& task, const space::LoadedProgram& program) {
  const Twin& leader = task.leader();
  const space::Layout& layout = program.space->layout;
  recording::ProgramNote note;
  note.real_pids = real_pids_of(task.process);
  note.entry = program.entry;
  note.stack_pointer = program.stack_pointer;
  note.heap_start = layout.heap_start;
  note.stacks.resize(broker::kMaxReplicas);
  for (const Twin* twin : task.crew) {
    note.stacks.at(twin->replica.index) =
        bytes_in(*twin, {program.stack_pointer, layout.stack_top - program.stack_pointer});
  }
  note.has_executable_stack = layout.regions.find(program.stack_pointer)->may_execute ? 1 : 0;
  note.vdso_start = program.vdso.start;
  note.vdso = bytes_in(leader, program.vdso);
  note.blocked_signals = task.signal_mask;
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((*task.process.actions)[signal].handler == SignalAction::kIgnore)
      note.ignored_signals |= tracee::set_of(signal);
  }
  note.stack_limit = soft_limit(leader, RLIMIT_STACK);
  note.descriptor_limit = soft_limit(leader, RLIMIT_NOFILE);
  return note;
}

}  // namespace

void Journal::open(recording::Recorder& recorder, recording::RunNote run, uint64_t ring_bytes) {
  recorder_ = &recorder;
  files_.emplace(recorder);
  ring_bytes_ = ring_bytes;
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status {};
    if (fstat(fd, &status) == 0) standard_streams_.emplace(status.st_dev, status.st_ino);
  }
  recorder.post({.write = [payload = packed(std::move(run))](recording::Encoder& encoder) {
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
  auto tap = std::make_shared<Tap>(++domains_, process.domain->state(), ring_bytes_);
  taps_.emplace(process.domain, tap);
  return tap;
}

void Journal::end_streams(bool ends_all) {
  std::erase_if(taps_, [&](const auto& entry) {
    if (!ends_all && !entry.first.expired()) return false;
    recorder_->post({.after = entry.second.lock(), .ends_stream = true});
    return true;
  });
}

void Journal::post(const Process& process, TaskId task, recording::Type type, Bytes payload) {
  attempt([&] {
    const std::shared_ptr<Tap> tap = tap_of(process);
    const recording::FragmentHeader header{
        .domain = tap ? tap->domain() : 0, .task = task, .type = type, .value = raw(process.pid)};
    const size_t bytes = payload.size();
    recorder_->post({tap,
                     [header, payload = std::move(payload)](recording::Encoder& encoder) {
                       encoder.add(header, payload);
                     },
                     bytes});
  });
}

void Journal::keep_order(const Task& task) {
  if (is_open()) attempt([&] { recorder_->post({.after = tap_of(task.process)}); });
}

void Journal::note_program(Task& task, const space::LoadedProgram& program) {
  attempt([&] {
    recording::ProgramNote description = description_of(task, program);
    for (const auto& [path, span] : program.objects) {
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

void Journal::note_clone(const Task& parent, const Task& child, uint64_t pidfd) {
  attempt([&] {
    const std::shared_ptr<Tap> tap = tap_of(child.process);
    const Twin& leader = parent.leader();
    note(parent, recording::CloneNote{
                     raw(child.tid()), raw(child.process.pid), tap ? tap->domain() : 0, child.id,
                     pidfd == 0 ? -1 : leader.tracee.memory().load<int32_t>(leader.local(pidfd)),
                     real_pids_of(child.process)});
    keep_order(child);
  });
}

void Journal::note_mapping(const Task& task, int file, bool is_code) {
  attempt([&] {
    if (const auto slot = files_->store(file, is_code)) note(task, recording::MappingNote{*slot});
  });
}

void Journal::note_rewrites(const Task& task) {
  for (image::Rewrite& rewrite : std::exchange(task.process.space->new_rewrites, {})) {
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

bool Journal::is_standard_stream(const struct stat& file) const {
  return standard_streams_.contains({file.st_dev, file.st_ino});
}

void Journal::note_cpuid(const Task& task, const recording::CpuidNote& answer) {
  constexpr size_t kMostAnswers = 4096;
  if (!is_open() || cpuid_answers_.size() == kMostAnswers) return;
  if (cpuid_answers_.emplace(answer.leaf, answer.subleaf).second) note(task, answer);
}

void Journal::note_divergence(const Task& task, const report::Divergence& divergence,
                              uint32_t offenders, bool stops) {
  if (!is_open()) return;
  recording::DivergenceNote copy{
      static_cast<uint8_t>(divergence.reason), offenders, static_cast<uint8_t>(stops), {}};
  for (const report::Account& account : divergence.accounts) {
    copy.accounts.push_back(
        {account.replica, account.pid,
         account.row == nullptr ? -1 : static_cast<int32_t>(index_of(*account.row)),
         account.payload, account.happened, account.backtrace});
  }
  note(task, copy);
}

void Journal::note_death(const Process& process, int status) {
  if (is_open()) post(process, 0, recording::Type::Death, packed(recording::DeathNote{status}));
}

}  // namespace tandem::tasks
