#include "ghumvee/formats/recording/trace.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "broker/names.h"
#include "broker/results.h"
#include "ghumvee/formats/report/divergence_text.h"
#include "ghumvee/formats/report/value_text.h"

namespace tandem::recording {
namespace {

using Json = nlohmann::ordered_json;

// A call is printed when it returns, so that each takes one line.
class Tracer {
 public:
  Tracer(Reader& reader, const TraceOptions& options, std::FILE* out)
      : reader_(reader), options_(options), out_(out) {}

  void run() {
    while (const Record* record = reader_.next()) {
      if (record->type == Type::Death || record->type == Type::Program) end_calls(*record);
      if (options_.filter.shows_task(*record)) show(*record);
    }
    for (const auto& [tid, entered] : entered_) print_call(entered, nullptr);
  }

 private:
  struct Entered {
    Record record;
    Bytes payload;
  };

  void show(const Record& record) {
    if (record.type == Type::Enter && options_.filter.shows_call(*record.row)) {
      entered_[record.tid] = {record, {record.payload.begin(), record.payload.end()}};
    } else if (record.type == Type::Result || record.type == Type::Exit) {
      if (const auto call = entered_.extract(record.tid))
        print_call(call.mapped(), record.type == Type::Result ? &record : nullptr);
    } else if (!options_.filter.names_calls()) {
      show_happening(record);
    }
  }

  // An exec that works has no Result record.
  void end_calls(const Record& record) {
    std::erase_if(entered_, [&](const auto& entry) {
      const Record& enter = entry.second.record;
      if (enter.pid != record.pid) return false;
      const bool has_worked = record.type == Type::Program && enter.row->act == broker::Act::Exec;
      const Record success;
      print_call(entry.second, has_worked ? &success : nullptr);
      return true;
    });
  }

  void show_happening(const Record& record) {
    if (record.type == Type::Signal || record.type == Type::Fault) {
      const std::string name = report::signal_name(unpacked<int32_t>(record.payload));
      print(record, "--- " + name + " ---", {{"type", "signal"}, {"signal", name}});
    } else if (record.type == Type::Death) {
      const int status = record.note<DeathNote>().status;
      if (WIFSIGNALED(status)) {
        const std::string name = report::signal_name(WTERMSIG(status));
        return print(record, "+++ killed by " + name + " +++",
                     {{"type", "exit"}, {"signal", name}});
      }
      print(record, fmt::format("+++ exited with {} +++", WEXITSTATUS(status)),
            {{"type", "exit"}, {"status", WEXITSTATUS(status)}});
    } else if (record.type == Type::Divergence) {
      const auto note = record.note<DivergenceNote>();
      if (note.stops != 0 && entered_.contains(record.tid))
        print_call(entered_.extract(record.tid).mapped(), nullptr);
      const std::string_view reason = name_of(reader_.divergence_in(note).reason);
      print(record, fmt::format("!!! divergence: {} !!!", reason),
            {{"type", "divergence"}, {"reason", reason}});
    }
  }

  void print_call(const Entered& call, const Record* result) {
    const broker::Row& row = *call.record.row;
    const ByteView returned = result != nullptr ? result->payload : ByteView{};
    if (!options_.is_json) {
      return print(call.record,
                   call_text(row, call.payload, returned, options_.width) + " = " +
                       (result != nullptr ? result_text(row, result->value) : "?"),
                   {});
    }
    Json fields{{"type", "call"},
                {"call", row.name},
                {"arguments", arguments_text(row, call.payload, returned, options_.width)},
                {"route", name_of(call.record.route)},
                {"result", nullptr}};
    if (result != nullptr && !broker::is_restart(result->value)) {
      const bool is_error = broker::is_error(result->value);
      // JSON's numbers cannot hold an address.
      if (row.call_class == broker::Class::Memory && result->value > 0) {
        fields["result"] = result_text(row, result->value);
      } else {
        fields["result"] = is_error ? -1 : result->value;
      }
      if (is_error) fields["error"] = report::errno_name(static_cast<int>(-result->value));
    }
    print(call.record, {}, fields);
  }

  void print(const Record& record, const std::string& text, const Json& fields) {
    std::string line;
    if (options_.is_json) {
      Json object{{"schema", 1},
                  {"record", record.number},
                  {"time_ms", record.time_ms},
                  {"pid", record.pid},
                  {"tid", record.tid}};
      object.update(fields);
      line = object.dump();
    } else {
      line = fmt::format("{:>7} {:>4}.{:03} [{}] {}", record.number, record.time_ms / 1000,
                         record.time_ms % 1000, record.tid, text);
    }
    line += '\n';
    if (std::fwrite(line.data(), 1, line.size(), out_) != line.size())
      throw_errno("write the trace");
  }

  Reader& reader_;
  const TraceOptions& options_;
  std::FILE* out_;
  std::map<int32_t, Entered> entered_;  // By thread.
};

}  // namespace

void trace(Reader& reader, const TraceOptions& options, std::FILE* out) {
  Tracer(reader, options, out).run();
  checked(std::fflush(out), "write the trace");
}

}  // namespace tandem::recording
