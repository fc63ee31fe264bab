#include "ghumvee/features/sharing/attach.h"

#include <fcntl.h>

#include "broker/results.h"
#include "ghumvee/features/sharing/joining.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::sharing {
namespace {

using lockstep::AgreedCall;
using tasks::Twin;

class MappingUnderWay {
 public:
  explicit MappingUnderWay(Attachment& attachment) : count_(attachment.mappings_under_way) {
    ++count_;
  }
  ~MappingUnderWay() { --count_; }
  MappingUnderWay(const MappingUnderWay&) = delete;
  MappingUnderWay& operator=(const MappingUnderWay&) = delete;

 private:
  int& count_;
};

// 0, or what the call returns instead.
int64_t enter_domain(AgreedCall& call, const Attachment* attachment) {
  if (call.world.options.threads.has_independent_processes) return 0;
  const Holders holders = holders_of(call.world, attachment);
  if (!holders.domain) return holders.exist ? broker::kRestartAlways : 0;
  switch (join(call.world, call.task, holders.domain)) {
    case Joining::Done: return 0;
    case Joining::NotYet: return broker::kRestartAlways;
    case Joining::Impossible: break;
  }
  call.world.reporter.refusal(
      "shared-mapping",
      "shared memory was refused to a process that cannot take turns with those that have it: its "
      "threads are parallel, or it shares other memory with other processes; --processes "
      "independent allows it");
  return -ENODEV;
}

}  // namespace

Holders holders_of(const tasks::World& world, const Attachment* attachment) {
  Holders holders{.exist = attachment->mappings_under_way != 0};
  for (const auto& [pid, process] : world.processes) {
    if (!process.space || process.space->layout.regions.count_holding(attachment) == 0) continue;
    if (process.domain && !process.life.is_ending())
      return {.exist = true, .domain = process.domain};
    holders.exist = true;
  }
  return holders;
}

loop::Co<int64_t> attach(AgreedCall& call, std::shared_ptr<Attachment> attachment,
                         lockstep::MapRequest request, bool may_write) {
  call.world.tell(&tasks::Feature::on_untold_change, "the program shares memory by name");
  if (const int64_t instead = enter_domain(call, attachment.get())) co_return instead;
  call.process.domain->expect_newcomers();
  const MappingUnderWay under_way(*attachment);

  const Copies& copies = *attachment->copies;
  tasks::PerReplica<UniqueFd> files;
  for (const Twin* twin : call.task.crew) {
    files.at(twin->replica.index) =
        try_to_open(link_to(copies.file_for(twin->replica.index)), may_write ? O_RDWR : O_RDONLY);
  }
  const auto file_for = [&files](const Twin& twin) { return files.at(twin.replica.index).get(); };

  Twin& leader = call.task.leader();
  const space::HiddenRegion& hidden = call.process.space->hidden;
  const bool leader_borrows = copies.has_copy(leader.replica.index);
  const int64_t leader_fd = leader_borrows
                                ? tracee::lend_without_socket(leader.process, file_for(leader),
                                                              leader.tracee, hidden.mailbox(leader))
                                : static_cast<int64_t>(call.arg(broker::Role::Source));
  if (leader_fd < 0) co_return leader.tracee.is_gone() ? broker::kRestartAlways : -ENFILE;
  const space::Loan loan(call.task.crew, hidden, file_for, static_cast<int>(leader_fd));
  const int64_t result = co_await lockstep::map_own_files(call, request, loan, attachment);
  loan.close_in(leader_borrows ? call.task.crew : call.task.followers());
  co_return result;
}

}  // namespace tandem::sharing
