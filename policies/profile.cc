#include "policies/profile.h"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "policies/text_file.h"
#include "policies/vocabulary.h"

namespace tandem::policies {
namespace {

using Json = nlohmann::json;
using Type = Json::value_t;

constexpr int kEventSchema = 1;
constexpr size_t kMaxLineBytes = 8 << 20;
// Far above any real run, and low enough that sums do not wrap.
constexpr uint64_t kMaxCalls = 1ULL << 52;

class EventReader {
 public:
  explicit EventReader(const std::string& source) : where_{source, 0} {}

  Profile read(std::istream& events) {
    std::string buffer(kMaxLineBytes, '\0');
    while (events.getline(buffer.data(), kMaxLineBytes)) {
      ++where_.line;
      const std::string_view line(buffer.data(), events.gcount() - (events.eof() ? 0 : 1));
      if (line.find_first_not_of(" \t\r") != std::string_view::npos) read_event(line);
    }
    ++where_.line;
    if (events.bad()) fail("cannot read: " + std::generic_category().message(errno));
    if (!events.eof()) fail("this line is too long to be an event");
    where_.line = 0;
    if (profile_.runs == 0) fail("no exit event; the counts are written when tandem ends");
    return std::move(profile_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const { throw BadInput(where_, cause); }

  const Json& field(const Json& object, const char* key, Type type) const {
    const auto value = object.find(key);
    if (value == object.end() || value->type() != type) {
      const char* wanted = type == Type::number_unsigned ? "whole number" : Json(type).type_name();
      fail(fmt::format("not an event of tandem: it lacks the {} '{}'", wanted, key));
    }
    return *value;
  }

  const std::string& text(const Json& object, const char* key) const {
    return field(object, key, Type::string).get_ref<const std::string&>();
  }

  void read_event(std::string_view line) {
    const Json event = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!event.is_object()) fail("not a JSON object; expected the file that --events writes");
    const std::string& name = text(event, "event");
    if (field(event, "schema", Type::number_unsigned) != kEventSchema) {
      fail(fmt::format("this tandem reads only events of schema {}", kEventSchema));
    }
    if (name == "start") {
      profile_.policy = text(event, "policy");
      profile_.start = where_;
      ++profile_.starts;
    } else if (name == "restart") {
      ++profile_.restarts;
    } else if (name == "divergence") {
      ++profile_.divergences;
    } else if (name == "exit") {
      ++profile_.runs;
      for (const Json& tally : field(event, "by_call", Type::array)) read_tally(tally);
    }
  }

  [[nodiscard]] const broker::Row& row_of(const Json& tally) const {
    const auto rows = rows_named(text(tally, "call"), where_);
    const std::string operation = tally.contains("operation") ? text(tally, "operation") : "";
    for (const broker::Row& row : rows) {
      if (row.operation == operation) return row;
    }
    fail(unknown("operation", operation, operation_names(rows)));
  }

  void read_tally(const Json& tally) {
    const auto route = static_cast<broker::Route>(
        expect_known("route", text(tally, "route"), route_names(), where_));
    if (route == broker::Route::Deny) return;
    Usage& usage = profile_.usage[&row_of(tally)];
    uint64_t& sum =
        route == broker::Route::Lockstep ? usage.lockstep_calls : usage.in_process_calls;
    const auto calls = field(tally, "calls", Type::number_unsigned).get<uint64_t>();
    if (calls > kMaxCalls - sum) fail("more calls than a run can make");
    sum += calls;
    if (!tally.contains("kinds")) return;
    for (const Json& kind : field(tally, "kinds", Type::array)) {
      if (!kind.is_string()) fail("not an event of tandem: 'kinds' must hold names");
      usage.kinds |=
          1U << expect_known("descriptor kind", kind.get<std::string>(), kind_names(), where_);
    }
  }

  Location where_;
  Profile profile_;
};

}  // namespace

Profile read_profile(std::istream& events, const std::string& source) {
  return EventReader(source).read(events);
}

Profile read_profile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw cannot_read(path, {});
  return read_profile(file, path);
}

}  // namespace tandem::policies
