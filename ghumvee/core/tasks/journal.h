// Tells the recorder what only ghumvee knows. Without a recorder it does nothing, and no failure
// here ever reaches the run: it ends the recording.
#pragma once

#include <set>

#include "ghumvee/core/space/loader.h"
#include "ghumvee/core/tasks/task.h"
#include "ghumvee/formats/recording/codec.h"
#include "ghumvee/formats/recording/file_store.h"
#include "ghumvee/formats/recording/notes.h"
#include "ghumvee/formats/report/divergence.h"

namespace tandem::tasks {

class Journal {
 public:
  // Before the launch.
  void open(recording::Recorder& recorder, recording::RunNote run, uint64_t ring_bytes);
  [[nodiscard]] bool is_open() const { return recorder_ != nullptr; }
  // For when the run goes on in a way that a recording cannot hold.
  void abandon(const std::string& reason);
  void close(int status);

  // It comes after all that the task's stream holds by now.
  template <typename Note>
  void note(const Task& task, const Note& note) {
    if (is_open()) post(task.process, task.id, Note::kType, recording::packed(note));
  }
  // Keeps what the task has done so far ahead of whatever any task does from now on.
  void keep_order(const Task& task);

  // Both before the new task runs. `pidfd` is the address of the parent's, or 0.
  void note_program(Task& task, const space::LoadedProgram& program);
  void note_clone(const Task& parent, const Task& child, uint64_t pidfd);

  void note_mapping(const Task& task, int file, bool is_code);
  void note_rewrites(const Task& task);
  [[nodiscard]] bool holds(const struct stat& file) const { return files_ && files_->holds(file); }
  void note_file_change(const Task& task, int file, broker::Span changed);
  [[nodiscard]] bool is_standard_stream(const struct stat& file) const;

  void note_cpuid(const Task& task, const recording::CpuidNote& answer);
  void note_divergence(const Task& task, const report::Divergence& divergence, uint32_t offenders,
                       bool stops);
  void note_death(const Process& process, int status);

 private:
  void post(const Process& process, TaskId task, recording::Type type, recording::Bytes payload);
  std::shared_ptr<recording::Tap> tap_of(const Process& process);
  void end_streams(bool ends_all);
  void attempt(const std::function<void()>& action);

  recording::Recorder* recorder_ = nullptr;
  std::optional<recording::FileStore> files_;
  uint64_t ring_bytes_ = 0;
  uint32_t domains_ = 0;
  // The recorder owns the taps, so that the leader is free as soon as it ends.
  std::map<std::weak_ptr<Domain>, std::weak_ptr<recording::Tap>, std::owner_less<>> taps_;
  std::set<std::pair<uint32_t, uint32_t>> cpuid_answers_;
  std::set<std::pair<dev_t, ino_t>> standard_streams_;
};

}  // namespace tandem::tasks
