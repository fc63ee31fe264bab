// Makes seeded calls from each row of the call table, and prints what comes of them. It prints the
// same natively and under tandem, or one of the rows is wrong.
//
//   differential_probe SEED FIRST COUNT      runs those episodes in the working folder
//   differential_probe SEED FIRST COUNT MS   the same, but no alarm ends a call sooner than that
//   differential_probe                       lists the rows, and why any is skipped
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "broker/call_table.h"
#include "tests/differential/episode.h"

namespace tandem::differential {
namespace {

constexpr uint64_t kRowsInEpisode = 3;

void list_rows() {
  for (const broker::Row& row : broker::rows()) {
    const char* reason = reason_to_skip(row);
    fmt::print("{}{}{}\n", name_of(row),
               reason == nullptr ? "" : " is skipped: ", reason == nullptr ? "" : reason);
  }
}

// The first episodes go through the table in its order, and later ones mix its rows.
void run_episodes(uint64_t seed, uint64_t first, uint64_t count, long least_alarm_ms) {
  std::vector<Subject> all;
  std::vector<const Subject*> busiest;
  for (const broker::Row& row : broker::rows()) {
    if (reason_to_skip(row) == nullptr) all.push_back({&row, recipe_for(row)});
  }
  for (const Subject& subject : all) {
    const broker::Class call_class = subject.row->call_class;
    if (call_class >= broker::Class::Read && call_class <= broker::Class::Network &&
        *subject.row->operation == '\0')
      busiest.push_back(&subject);
  }
  catch_signals();
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);  // As it is under tandem.
  Arena arena;
  for (uint64_t episode = first; episode < first + count; ++episode) {
    Dice dice(seed << 32U | episode);
    std::vector<const Subject*> subjects;
    // Neighbours in the table would often undo what the other needs.
    const uint64_t ordered = (all.size() + kRowsInEpisode - 1) / kRowsInEpisode;
    for (uint64_t at = episode; subjects.size() < kRowsInEpisode; at += ordered) {
      const bool is_in_order = episode < ordered && at < all.size();
      subjects.push_back(is_in_order        ? &all[at]
                         : dice.percent(50) ? dice.pick(busiest)
                                            : &all[dice.below(all.size())]);
    }
    fmt::print("episode {}\n{}", episode, run_episode(subjects, dice, arena, least_alarm_ms));
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace tandem::differential

int main(int argc, char** argv) {
  if (argc < 4) {
    tandem::differential::list_rows();
    return 0;
  }
  if (geteuid() == 0) {
    fmt::print(stderr, "differential_probe: made-up calls are not safe for root\n");
    return 2;
  }
  tandem::differential::run_episodes(std::stoull(argv[1]), std::stoull(argv[2]),
                                     std::stoull(argv[3]), argc > 4 ? std::stol(argv[4]) : 0);
}
