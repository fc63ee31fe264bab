// The records of a recording, one at a time. Its memory does not grow with the file.
#pragma once

#include <map>

#include "ghumvee/formats/recording/block_reader.h"
#include "ghumvee/formats/recording/codec.h"
#include "ghumvee/formats/recording/notes.h"
#include "ghumvee/formats/report/divergence.h"

namespace tandem::recording {

struct Record {
  template <typename Note>
  [[nodiscard]] Note note() const {
    return unpacked<Note>(payload);
  }
  [[nodiscard]] bool has(uint8_t flag) const { return (flags & flag) != 0; }

  uint64_t number = 0;  // From 1.
  Type type = Type::Start;
  uint8_t flags = 0;
  broker::Route route = broker::Route::Lockstep;
  const broker::Row* row = nullptr;  // Of an Enter or a Result.
  int32_t tid = 0;                   // 0 in a note about no task, like the next.
  int32_t pid = 0;
  uint16_t task = 0;     // Its number in its domain.
  uint32_t time_ms = 0;  // Since the start.
  int64_t value = 0;
  ByteView payload;
};

// Everything here throws Error for a file that is damaged, foreign or too new.
class Reader {
 public:
  // "-" is standard input.
  explicit Reader(const std::string& path);
  Reader(UniqueFd fd, std::string name);

  [[nodiscard]] const RunNote& run() const { return run_; }
  [[nodiscard]] const BlockReader& blocks() const { return blocks_; }

  // Null at the end. Valid until the next call.
  const Record* next();
  // At the end: tandem's status if the whole run is there, and otherwise a sentence that says why
  // it is not.
  [[nodiscard]] std::optional<int> status() const;
  [[nodiscard]] std::string shortfall() const;

  [[nodiscard]] report::Divergence divergence_in(const DivergenceNote& note) const;

 private:
  struct TaskKey {
    uint32_t domain;
    uint16_t task;
    auto operator<=>(const TaskKey&) const = default;
  };
  struct Identity {
    int32_t tid;
    int32_t pid;
  };

  std::optional<FragmentHeader> assemble();
  void identify(const FragmentHeader& header);
  void follow_tasks(const FragmentHeader& header);
  [[nodiscard]] const broker::Row& row_at(size_t index) const;

  BlockReader blocks_;
  ByteView rest_;
  std::map<TaskKey, Bytes> unfinished_;
  uint64_t unfinished_bytes_ = 0;
  Bytes assembled_;
  std::map<TaskKey, Identity> tasks_;
  RunNote run_;
  std::vector<const broker::Row*> rows_;
  Record record_;
  std::optional<EndNote> end_;
};

}  // namespace tandem::recording
