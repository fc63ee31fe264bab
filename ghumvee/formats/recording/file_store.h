// Puts the content of mapped files into the recording, each version once.
#pragma once

#include <sys/stat.h>

#include <list>

#include "ghumvee/formats/recording/recorder.h"

namespace tandem::recording {

class FileStore {
 public:
  explicit FileStore(Recorder& recorder) : recorder_(recorder) {}

  // Returns its slot, or null unless it is a regular file. Throws Error if it cannot be read.
  std::optional<uint32_t> store(int fd, bool is_code);
  [[nodiscard]] bool holds(const struct stat& file) const;
  // After the program has changed these bytes of a file, or its size.
  void note_change(int fd, broker::Span changed, const std::shared_ptr<Tap>& after);

 private:
  struct Entry {
    struct stat version;
    uint32_t slot;
  };

  Recorder& recorder_;
  std::list<Entry> entries_;  // The most recently used comes first.
};

}  // namespace tandem::recording
