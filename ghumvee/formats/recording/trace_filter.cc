#include <charconv>

#include "broker/call_table.h"
#include "broker/names.h"
#include "ghumvee/formats/recording/trace.h"
#include "policies/bad_input.h"

namespace tandem::recording {

void TraceFilter::add_task(const std::string& id) {
  int32_t number = 0;
  const auto [end, error] = std::from_chars(id.data(), id.data() + id.size(), number);
  if (error != std::errc{} || end != id.data() + id.size() || number <= 0) {
    throw Error("--task needs the id of a thread or process, not " + policies::in_quotes(id));
  }
  tasks_.insert(number);
}

void TraceFilter::add_calls(const std::string& names) {
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = names.find(',', start);
    add_call(names.substr(start, end - start));
  }
}

void TraceFilter::add_call(const std::string& name) {
  const bool excludes = name.starts_with('!');
  const std::string word = name.substr(excludes ? 1 : 0);
  bool is_known = false;
  for (const broker::Row& row : broker::rows()) {
    if (word != row.name && word != "@" + std::string(name_of(row.call_class))) continue;
    (excludes ? unwanted_ : wanted_).insert(&row);
    is_known = true;
  }
  if (!is_known) {
    throw Error("--call needs a call such as read or a class such as @time, not " +
                policies::in_quotes(word));
  }
}

bool TraceFilter::shows_task(const Record& record) const {
  return tasks_.empty() || tasks_.contains(record.tid) || tasks_.contains(record.pid);
}

bool TraceFilter::shows_call(const broker::Row& row) const {
  return (wanted_.empty() || wanted_.contains(&row)) && !unwanted_.contains(&row);
}

}  // namespace tandem::recording
