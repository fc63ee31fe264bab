#include "ghumvee/features/replay/player.h"

#include <fmt/core.h>

#include "ghumvee/formats/report/output.h"

namespace tandem::replay {
namespace {

using namespace std::chrono_literals;
using recording::Type;

// A terminal's line is written over, so it can be brought up to date more often.
constexpr auto kProgressOnTerminal = 1s;
constexpr auto kProgressInLog = 10s;
constexpr uint64_t kRecordsBetweenLooks = 256;

void write_on_terminal(const std::string& line) {
  const std::string text = line + "\x1b[K\r";
  std::ignore = write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace

Player::Player(recording::Reader& reader, bool shows_progress) : reader_(reader) {
  if (shows_progress)
    next_progress_ = Clock::now() + (is_terminal_ ? kProgressOnTerminal : kProgressInLog);
  sandbox_.while_waiting = [this] { show_progress(); };
}

Player::~Player() {
  if (has_shown_progress_ && is_terminal_) write_on_terminal({});
}

void Player::show_progress() {
  if (!next_progress_ || Clock::now() < *next_progress_) return;
  next_progress_ = Clock::now() + (is_terminal_ ? kProgressOnTerminal : kProgressInLog);
  has_shown_progress_ = true;
  std::string line =
      fmt::format("at record {}, {} s into the run", sandbox_.record_number, time_ms_ / 1000);
  if (const std::optional<double> share = reader_.blocks().progress())
    line += fmt::format(", {:.0f}% of the file", 100 * *share);
  is_terminal_ ? write_on_terminal("tandem: " + line) : report::say({line});
}

const recording::Record* Player::next() {
  const recording::Record* record = reader_.next();
  if (record == nullptr) return nullptr;
  sandbox_.record_number = record->number;
  time_ms_ = record->time_ms;
  if (record->number % kRecordsBetweenLooks == 0) show_progress();
  if (record->type == Type::File) sandbox_.files.add(record->note<recording::FileNote>());
  if (record->type == Type::FileData) sandbox_.files.write(record->note<recording::FileDataNote>());
  if (record->type == Type::Cpuid) {
    const auto note = record->note<recording::CpuidNote>();
    sandbox_.cpuid_answers[{note.leaf, note.subleaf}] = note.answer;
  }
  return record;
}

}  // namespace tandem::replay
