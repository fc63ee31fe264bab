// Prints what the recorded program wrote to the standard output and error that it was started with.
#pragma once

#include <map>

#include "broker/codec.h"
#include "ghumvee/formats/recording/reader.h"

namespace tandem::replay {

class StandardStreams {
 public:
  void follow(const recording::Record& record);
  // Bytes that went there inside the kernel, and that the recording lacks.
  [[nodiscard]] uint64_t missing_bytes() const { return missing_bytes_; }

 private:
  struct Descriptor {
    int stream = 0;
    bool closes_on_exec = false;
  };
  using Table = std::map<int32_t, Descriptor>;
  struct Entered {
    int32_t pid = 0;
    const broker::Row* row = nullptr;
    recording::Bytes payload;
    uint64_t copied_bytes = 0;
    std::string masked{};  // What was written in place of its bytes.
  };

  void follow_call(const recording::Record& record);
  static void change_table(Table& table, const broker::EnteredCall& call, int64_t result);
  void print_written(const Table& table, const broker::EnteredCall& call, const Entered& entered,
                     int64_t result);

  std::map<int32_t, Table> tables_;     // By process.
  std::map<int32_t, Entered> entered_;  // By thread.
  bool has_started_ = false;
  uint64_t missing_bytes_ = 0;
};

}  // namespace tandem::replay
