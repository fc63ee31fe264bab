#include "ghumvee/core/tasks/life.h"

#include <gtest/gtest.h>

namespace tandem::tasks {
namespace {

TEST(TaskLife, TakesNoStepOutOfOrder) {
  TaskLife life;
  EXPECT_THROW(life.leave_vfork(), Error);
  life.enter_vfork();
  EXPECT_THROW(life.exit(), Error);
  life.leave_vfork();
  life.exit();
  EXPECT_TRUE(life.has_exited());
  EXPECT_THROW(life.enter_vfork(), Error);
}

TEST(ProcessLife, DoesNotComeBackFromAnExit) {
  ProcessLife life;
  life.begin_exec();
  life.doom();
  life.reprieve();
  EXPECT_TRUE(life.is_executing() && !life.is_ending());
  life.agree_to_exit(3);
  life.end_exec();
  EXPECT_TRUE(life.is_exiting());
  life.note_leaders_end(9);
  EXPECT_THROW(life.note_leaders_end(0), Error);
}

}  // namespace
}  // namespace tandem::tasks
