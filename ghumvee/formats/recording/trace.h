// `tandem trace`: the calls of a recording as text or JSON.
#pragma once

#include <cstdio>
#include <set>

#include "ghumvee/formats/recording/call_text.h"

namespace tandem::recording {

class TraceFilter {
 public:
  // A thread, or a process with all its threads. Throws Error unless it is a number.
  void add_task(const std::string& id);
  // Calls or @classes with commas between. One with a leading ! is left out. Throws Error.
  void add_calls(const std::string& names);

  [[nodiscard]] bool shows_task(const Record& record) const;
  [[nodiscard]] bool shows_call(const broker::Row& row) const;
  [[nodiscard]] bool names_calls() const { return !wanted_.empty(); }

 private:
  void add_call(const std::string& name);

  std::set<int32_t> tasks_;
  std::set<const broker::Row*> wanted_;
  std::set<const broker::Row*> unwanted_;
};

struct TraceOptions {
  TraceFilter filter;
  size_t width = kUsualWidth;
  bool is_json = false;
};

void trace(Reader& reader, const TraceOptions& options, std::FILE* out);

}  // namespace tandem::recording
