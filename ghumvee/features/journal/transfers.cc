// What a recording needs of the calls that write: the order of those to the standard streams, the
// bytes that the kernel copies there, and changes to mapped files.
#include <sys/stat.h>

#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/core/lockstep/file_parts.h"
#include "ghumvee/features/journal/journal.h"

namespace tandem::journal {
namespace {

using broker::Capture;
using broker::Role;
using lockstep::target_of;

// Attached to a task while it writes to a standard stream.
using Writing = std::shared_ptr<const Process*>;

class Transfers final : public tasks::Feature {
 public:
  explicit Transfers(tasks::World& world) : world_(world) {
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
      struct stat status {};
      if (fstat(fd, &status) == 0) standard_streams_.try_emplace({status.st_dev, status.st_ino});
    }
  }

  // An observer prints nothing, so it needs no order.
  void before_load(space::LoadSettings& settings, bool /*is_first_program*/) override {
    if (world_.options.recording.file.empty()) return;
    std::ranges::transform(
        standard_streams_, settings.shared.recorded_streams.begin(),
        [](const auto& stream) { return broker::file_hash(stream.first.second) + 1U; });
  }

  loop::Co<std::optional<int64_t>> before_call(Task& task, const Capture& call) override {
    const bool writes = journal_.is_open() && call.row->call_class == broker::Class::Write;
    const std::optional<struct stat> target = writes ? target_of(task, call) : std::nullopt;
    Writer* writer = target ? writer_to(*target) : nullptr;
    if (writer == nullptr) co_return std::nullopt;
    // A process that is stopped in the middle of a write must not hold up the others.
    const auto is_free = [writer] { return writer->expired() || (*writer->lock())->is_stopped; };
    if (is_free()) {
      *writer = task.attached.of<Writing>() = std::make_shared<const Process*>(&task.process);
      co_return std::nullopt;
    }
    waiting_.insert(task.tid());
    const lockstep::Outcome restart = co_await lockstep::start_over(task, is_free);
    waiting_.erase(task.tid());
    co_return restart;
  }

  void after_call(Task& task, const Capture& call, int64_t result) override {
    if (std::exchange(task.attached.of<Writing>(), nullptr)) {
      if (result > 0 && call.row->has(Role::Source)) note_copied_output(task, call, result);
      journal_.note(task, recording::RanNote{result});
      look();
    }
    const auto target = journal_.is_open() && result >= 0 ? target_of(task, call) : std::nullopt;
    if (!target || !journal_.holds(*target)) return;
    const UniqueFd file =
        lockstep::copy_leader_fd(world_, task, call.row->word(Role::Target, call.compared));
    if (!file) return;
    journal_.note_file_change(task, file.get(), lockstep::changed_span(call, file.get(), result));
  }

  void look() override {
    for (const tasks::VisiblePid tid : std::set(waiting_)) {
      Task* task = world_.find(tid);
      if (task == nullptr) waiting_.erase(tid);
      if (task != nullptr) task->poke();
    }
  }

 private:
  // One task at a time writes to a standard stream, so the notes have the kernel's order.
  using Writer = std::weak_ptr<const Process*>;

  [[nodiscard]] Writer* writer_to(const struct stat& file) {
    const auto found = standard_streams_.find({file.st_dev, file.st_ino});
    return found == standard_streams_.end() ? nullptr : &found->second;
  }

  void note_copied_output(Task& task, const Capture& call, int64_t size) {
    constexpr uint64_t kChunkBytes = 128 << 10;
    const UniqueFd source =
        lockstep::copy_leader_fd(world_, task, call.row->word(Role::Source, call.compared));
    const broker::Span span = lockstep::moved_span(call, source.get(), Role::SourceOffset, size);
    for (uint64_t at = span.start; at < span.end(); at += kChunkBytes) {
      recording::CopiedNote chunk{recording::Bytes(std::min(kChunkBytes, span.end() - at))};
      if (pread(source.get(), chunk.bytes.data(), chunk.bytes.size(), static_cast<off_t>(at)) !=
          std::ssize(chunk.bytes)) {
        return;  // A pipe or a socket, from which the bytes are gone.
      }
      journal_.note(task, chunk);
    }
  }

  tasks::World& world_;
  Journal& journal_ = Journal::of(world_);
  std::map<std::pair<dev_t, ino_t>, Writer> standard_streams_;
  std::set<tasks::VisiblePid> waiting_;
};

}  // namespace

std::unique_ptr<tasks::Feature> transfers(tasks::World& world) {
  if (!world.options.recording.is_wanted()) return nullptr;
  return std::make_unique<Transfers>(world);
}

}  // namespace tandem::journal
