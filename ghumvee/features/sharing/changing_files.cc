// Each replica copies a buffer at its own moment, so an outsider who overwrites a mapped file can
// make their copies differ. Nothing is let through for that: the replicas copy again.
#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/features/sharing/sharing.h"

namespace tandem::sharing {
namespace {

using tasks::Task;
using tasks::Twin;

// A difference that outlasts so many tries is not the file's.
constexpr int kMostTries = 1000;

bool writes_from_mapped_file(const Task& task, const Twin& twin) {
  const broker::TaskState state = task.state_in(twin);
  const lockstep::Captured call(twin, state.number, state.frame.arguments());
  return call->row->call_class == broker::Class::Write && call->reads_mapped_file;
}

class ChangingFiles final : public tasks::Feature {
 public:
  bool on_difference(Task& task) override {
    const auto is_exposed = [&task](const Twin* twin) {
      return writes_from_mapped_file(task, *twin);
    };
    if (task.process.space->consults || !std::ranges::all_of(task.crew, is_exposed) ||
        ++task.attached.of<Tries>().count > kMostTries)
      return false;
    task.arrivals = {};
    for (Twin* twin : task.crew) twin->tracee.return_from_call(broker::kRestartAlways);
    return true;
  }

  void after_call(Task& task, const broker::Capture& call, int64_t /*result*/) override {
    if (call.row->call_class == broker::Class::Write) task.attached.of<Tries>() = {};
  }

 private:
  struct Tries {
    int count = 0;
  };
};

}  // namespace

std::unique_ptr<tasks::Feature> changing_files() { return std::make_unique<ChangingFiles>(); }

}  // namespace tandem::sharing
