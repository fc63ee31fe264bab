// Tells the recorder what only ghumvee knows. Without a recorder it does nothing, and no failure
// here ever reaches the run: it ends the recording.
#pragma once

#include <set>

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/formats/recording/codec.h"
#include "ghumvee/formats/recording/file_store.h"
#include "ghumvee/formats/recording/notes.h"

namespace tandem::journal {

using tasks::Process;
using tasks::Task;

class Journal final : public tasks::Feature {
 public:
  static Journal& of(tasks::World& world) { return world.attached.of<Journal>(); }

  // Before the program starts.
  void open(tasks::World& world, recording::Recorder& recorder);
  [[nodiscard]] bool is_open() const { return recorder_ != nullptr; }
  // For when the run goes on in a way that a recording cannot hold.
  void abandon(const std::string& reason);
  void close(int status);

  // It comes after all that the task's stream holds for good. With `takes_all`, it also comes after
  // the records that a vote could still void.
  template <typename Note>
  void note(const Task& task, const Note& note, bool takes_all = false) {
    if (is_open())
      post(task.process, {.task = task.id, .type = Note::kType}, packed(note), takes_all);
  }
  void note_cpuid(const Task& task, const recording::CpuidNote& answer);
  [[nodiscard]] bool holds(const struct stat& file) const { return files_ && files_->holds(file); }
  void note_file_change(const Task& task, int file, broker::Span changed);

  void on_program(Task& task, const space::LoadedProgram& program) override;
  void on_clone(Task& parent, Task& child, const clone_args& request) override;
  loop::Co<std::optional<int64_t>> before_call(Task& task, const broker::Capture& call) override;
  void on_death(Process& process, int status) override;
  void on_mapping(Task& task, int file, bool is_code) override;
  void on_own_output(Task& task, const space::Twin& twin, std::string_view bytes) override;
  void after_call(Task& task, const broker::Capture& call, int64_t result) override;
  void on_untold_change(const std::string& what) override { abandon(what); }
  void on_fault(Task& task, int signal, uint64_t instruction) override;
  void on_own_call(Task& task, broker::Capture& call, int64_t result) override;
  void on_parting(Task& task, tasks::Parting& parting) override;
  void on_void(Process& process, uint64_t position) override;
  void on_handover(const space::Replica& heir) override;

 private:
  void post(const Process& process, recording::FragmentHeader header, recording::Bytes payload,
            bool takes_all);
  // Keeps what the process has done so far ahead of whatever any task does from now on.
  void keep_order(const Process& process);
  void note_rewrites(const Task& task);
  std::shared_ptr<recording::Tap> tap_of(const Process& process);
  void end_streams(bool ends_all);
  void attempt(const std::function<void()>& action);

  tasks::World* world_ = nullptr;
  recording::Recorder* recorder_ = nullptr;
  std::optional<recording::FileStore> files_;
  bool has_unlike_replicas_ = false;
  uint32_t domains_ = 0;
  // The recorder owns the taps, so that the leader is free as soon as it ends.
  std::map<std::weak_ptr<tasks::Domain>, std::weak_ptr<recording::Tap>, std::owner_less<>> taps_;
  std::set<std::pair<uint32_t, uint32_t>> cpuid_answers_;
};

// Notes what the calls that write add to that. It must be made while tandem still has the standard
// streams that the program gets.
std::unique_ptr<tasks::Feature> transfers(tasks::World& world);

std::vector<int32_t> real_pids_of(const tasks::Process& process);
recording::RunNote description_of(tasks::World& world);
// Without its objects, which need slots.
recording::ProgramNote description_of(const tasks::Task& task, const space::LoadedProgram& loaded);
recording::DivergenceNote description_of(const tasks::Parting& parting);

}  // namespace tandem::journal
